"""class activation maps and Integrated Gradients."""
