"""The cut scan that both backends share: bin, sum by bin, bound, and scan the bins that can win."""
