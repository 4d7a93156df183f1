"""The divergence debugger, which the commands record, diff, compare and check run. It has no public names.

`probes` record a framework's ops into a trace, `report` shows where two traces differ, and `search` reruns scripts to
find that place. This package imports none of them, since `import samebits` needs one probe for SAMEBITS_TRACE.
"""
