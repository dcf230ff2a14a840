"""Image sets: MMD, MDA and KSANP, the comparators of Xu et al. 2014, Figure 6."""
