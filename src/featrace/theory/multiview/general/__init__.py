"""Training with any method on any of the data, for S runs of one shape at once.

A step shows B samples of P patches, each patch a combination of the basis: X = M b. With Z = b W^T,

    U = M Z,    F_i = sum of psi(U) over sample i's patches and the channels,
    H = (eta / B) (t_i - sigmoid(F_i)) psi'(U),    D = M^T H,    W += D^T b,    Z += G D.

Methods differ only in M and the targets t. Arrays here have the run first and the channel last.
"""
