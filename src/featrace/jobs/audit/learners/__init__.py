"""What an audit trains or measures: a network on pixels, or a probe on frozen features."""
