"""Networks on pixels: trained from scratch, or measured as they came."""
