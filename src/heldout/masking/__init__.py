"""Secrets and personal data, hidden in whatever leaves the process."""

from heldout.masking.quoting import excerpt, mask_json, mask_text, masked_ids, stored_name

__all__ = ["excerpt", "mask_json", "mask_text", "masked_ids", "stored_name"]
