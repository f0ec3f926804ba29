"""An acoustic model that is a small residual network, trained by lattice-free MMI."""
