import hashlib
import json


def print_digest(model, **facts):
    """Hashes the weights here, so that the tests do not rest on samebits' own digest."""
    weights = b"".join(tensor.numpy().tobytes() for tensor in model.state_dict().values())
    print(json.dumps({"digest": hashlib.sha256(weights).hexdigest(), **facts}))
