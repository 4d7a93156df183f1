"""A GRPOTrainer whose log-probabilities, under `samebits run`, are bit for bit those that its tokens were drawn with.

Use it in place of TRL's, on a model without dropout. docs/guides/sampling.md explains it.
"""

from typing import Any

import torch
from trl import GRPOTrainer


class ExactGRPOTrainer(GRPOTrainer):  # type: ignore[misc]
    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: Any,
        attention_mask: Any,
        logits_to_keep: int,
        batch_size: int | None = None,
        compute_entropy: bool = False,
        **others: Any,
    ) -> tuple[Any, Any, None]:
        if unsupported := [name for name, value in others.items() if value is not None and value is not False]:
            raise NotImplementedError(f"ExactGRPOTrainer does not take {', '.join(unsupported)}")
        chosen, entropies = [], []
        rows = batch_size or len(input_ids)
        for tokens, mask in zip(input_ids.split(rows), attention_mask.split(rows), strict=True):
            positions = (mask.cumsum(-1) - 1).clamp(min=0)  # as `generate` counts them: padding takes none
            with self.accelerator.autocast():
                logits = model(
                    input_ids=tokens,
                    attention_mask=mask,
                    position_ids=positions,
                    logits_to_keep=logits_to_keep + 1,
                    use_cache=False,
                ).logits
            log_probs = (logits[:, :-1].float() / self.temperature).log_softmax(-1)  # the sampler's own formula
            chosen.append(log_probs.gather(-1, tokens[:, -logits_to_keep:, None]).squeeze(-1))
            if compute_entropy:
                entropies.append(-(log_probs.exp() * log_probs).sum(-1))
        return torch.cat(chosen), torch.cat(entropies) if compute_entropy else None, None
