"""The projection methods as pure JAX functions, batched over runners."""
