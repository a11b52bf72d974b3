"""Functions that factorise a matrix, which `vmap` loops over on a CPU.

One matrix at a time stays in the processor's cache.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap


def singly(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`function` of one pytree, which `vmap` loops over on a CPU and batches elsewhere.

    Every array that it uses must be in that pytree, since `vmap` cannot map one that it closes over.
    """
    wrapped = custom_vmap(function)

    @wrapped.def_vmap
    def rule(size: int, batched: list[Any], tree: Any) -> tuple[Any, Any]:
        if not any(jax.tree.leaves(batched)):  # only tangents are, as in a Hessian, and they share one factorisation
            result = function(tree)
            return result, jax.tree.map(lambda _: False, result)

        def pick(index: Array) -> Any:
            return jax.tree.map(lambda leaf, has: leaf[index] if has else leaf, tree, batched[0])

        axes = jax.tree.map(lambda has: 0 if has else None, batched[0])
        result = lax.platform_dependent(
            cpu=lambda: lax.map(lambda index: wrapped(pick(index)), jnp.arange(size)),
            default=lambda: jax.vmap(function, (axes,))(tree),
        )
        return result, jax.tree.map(lambda _: True, result)

    return wrapped


@jax.custom_jvp
def eigh(matrices: Array) -> tuple[Array, Array]:
    """Return the eigenvalues and eigenvectors of symmetric matrices [..., size, size]."""
    return jax.vmap(eigh)(matrices) if matrices.ndim > 2 else singly(lambda one: tuple(jnp.linalg.eigh(one)))(matrices)


@eigh.defjvp
def _eigh_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """The derivative needs only products. It leaves alone the vectors of equal eigenvalues, which have none."""
    values, vectors = eigh(*primals)
    turned, gaps = vectors.mT @ tangents[0] @ vectors, values[..., None, :] - values[..., None]
    rotation = turned * jnp.where(gaps == 0, 0, 1 / jnp.where(gaps == 0, 1, gaps))
    return (values, vectors), (jnp.diagonal(turned, axis1=-2, axis2=-1), vectors @ rotation)
