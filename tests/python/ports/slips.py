"""Slips that porters make, each as (port, name, text to replace, replacement). The aligner was developed on these.

The text occurs once in the port, within one line. That line still runs an op after the change, since a trace can name
no other. So no slip here is in a constant's definition, or only in what a line passes to the port's own functions.
"""

import bert_slips
import gpt2_slips
import resnet_slips
import vit_slips

BY_PORT = {"gpt2": gpt2_slips, "bert": bert_slips, "vit": vit_slips, "resnet": resnet_slips}
SLIPS = [(port, *slip) for port, module in BY_PORT.items() for slip in module.SLIPS]
