"""The accuracy suite: hard inputs, the ops that they go through, and how an error is measured."""
