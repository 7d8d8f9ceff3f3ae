from gresp.kernelml import KernelML

CONSTRUCTOR = ("prior_sampler_fcn", "posterior_sampler_fcn", "intermediate_sampler_fcn", "sampler")


def search(loss, size, *, transform=None, simulations=100, seed=0, saved=None, **options):
    """An optimizer that has run on `loss(W)`, with every W it scored in `.batches`."""
    batches = []

    def recorded(X, y, W):
        batches.append(W.copy())
        return loss(W)

    settings = {name: options.pop(name) for name in CONSTRUCTOR if name in options}
    optimizer = KernelML(recorded, parameter_transform_fcn=transform, seed=seed, **settings)
    if saved:
        optimizer.load_kmldata(saved)
    optimizer.batches = batches
    optimizer.points, optimizer.losses = optimizer.optimize(
        None, None, size, number_of_random_simulations=simulations, print_feedback=False, **options
    )
    return optimizer
