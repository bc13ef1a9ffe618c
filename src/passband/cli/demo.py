"""passband demo"""

from pathlib import Path


def demo(*, out: Path = Path("passband-demo")) -> None:
    """Build a small prompt set with a small real model. It takes a minute or two on two cores.

    Parameters
    ----------
    out
        The build folder.
    """
    from passband import building
    from passband._support.logging import log

    recipe = Path(__file__).parents[1] / "demo" / "recipe.toml"
    log.info("Running: passband build --config %s --out %s", recipe, out)
    print(building.build(config=recipe, out=out))
    print(f"\nNext: passband audit {out}")
