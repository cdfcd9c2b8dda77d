"""The tables and analyses of Cox and Wermuth (1992) and of Asmussen and Edwards (1983).

Where the output differs from the print, docs/cox-wermuth.md and docs/structure.md say why.
"""

import pandas as pd

import chaingraph as cg
from chaingraph.theory import DichotomisedNormal

PAIN, WECK = cg.example("pain"), cg.example("weck")
A, B, C = "changed_field", "poorly_integrated", "changed_school"


def show(title: str, result: object) -> None:
    print(f"\n== {title} ==\n\n{result}")


def dichotomised_normal() -> None:
    alphas, rhos = (0, 0.5, 1.5, 2.5), (0.2, 0.5, 0.8, 1)
    groups = {(a, rho): DichotomisedNormal(rho, a).groups() for a in alphas for rho in rhos}
    moments = pd.concat(groups, names=["alpha", "rho", "A"])
    variances = moments["variance"].unstack("A")
    show("Table 1: variance ratios", (variances[1] / variances[0]).unstack("rho").round(3))
    show("Table 2: skewness", moments["skewness"].unstack("rho").round(3))


def pain() -> None:
    forms = [("logit", "ml"), ("probit", "ml"), ("identity", "ls"), ("identity", "ml")]
    stages = pd.DataFrame({"stage": range(6, 12)}, index=range(6, 12))
    columns = {}
    for link, method in forms:
        fit = cg.fit("success ~ stage", PAIN, link=link, method=method)
        columns[link, method] = pd.concat([fit.predict(stages), fit.params])
    show("Table 3: success by stage of pain", pd.DataFrame(columns).round(2))
    show("Appendix 1", cg.linear_probability("success ~ stage", PAIN))
    show("Section 2.3", cg.correlation(PAIN, "success", "stage"))
    tests = {
        m: cg.test(PAIN, "success", "stage", method=m).p_value for m in ("score", "lr", "exact")
    }
    show("Section 2.4: p-values", pd.Series(tests).round(4))
    show("Section 2.6 and Table 4", cg.compare_families(PAIN, "success, stage"))


def weck() -> None:
    show("Section 3.2: saturated", cg.BinaryTable.of(WECK, [C, B, A]).recursive().round(3))
    reduced = cg.fit([f"{B} + {C}", f"{A} ~ {B} + {C}"], WECK, link="identity", method="ls")
    show("Section 3.2: reduced", reduced.steps[1].signed_params().round(3))
    show("Section 3.2: direct and indirect", cg.marginalise(reduced.steps[1], WECK, over=B))


def table_5() -> None:
    """The standings depend only on the types, so any data of those types will do."""
    letters = {"quit": "A", "sex": "B", "age": "X", "weight": "Y"}
    frame = cg.example("nhefs").to_frame().rename(columns=letters)
    for title, (u, v, w) in {"Table 5": "AXY", "Section 3.4": "ABX"}.items():
        study = cg.compare_families(frame, [u, v, w])
        hypotheses = [u + v + w, u + w + v, v + w + u, u + v, u + w, v + w]
        standings = {
            f"{h[0]}, {h[1]}{' | ' + h[2:] if h[2:] else ''}": {
                family: study.standing(family, h[0], h[1], h[2:]).standing
                for family in sorted(study.table.index)
            }
            for h in hypotheses
        }
        show(f"{title}: independences in each family", pd.DataFrame(standings).to_string())


def asmussen_and_edwards() -> None:
    show("Example 1", cg.Model("[AB][BC][AC][AD][BD][CD]").collapsibility("ABC"))
    show("Example 2", cg.Model("[AC][ABD][BCE]").collapsibility("ABC"))
    show(
        "Figure 1b: the margin for C and F",
        sorted(cg.Model("[ABC][CD][DEF]").collapsible_hull("CF")),
    )
    show("Example 3", cg.Model("[ABC][BD][CDE]").as_chain("B, C, D < A, E"))
    show("Example 4", cg.Model("[AB][BC][AC][AD][BD][CD]").why_not_chain("A, B, C < D"))
    show("Example 5", cg.Chain(["[AB][BC][AC]", "[ABC][ABD][BCE]"]).as_loglinear())
    show("Birch's second model, on the Weck data", cg.fit([f"{B} + {C}", ".^2"], WECK))


if __name__ == "__main__":
    for part in (dichotomised_normal, pain, weck, table_5, asmussen_and_edwards):
        part()
