"""The model behind `align`: phones that share what they learn, and a kernel for boundaries."""
