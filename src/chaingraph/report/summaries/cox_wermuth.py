"""Summaries of the special methods of Cox and Wermuth."""

import numpy as np
import pandas as pd

from chaingraph.cox_wermuth.efficiency import LinearProbability
from chaingraph.cox_wermuth.joint import JointBinaryFit
from chaingraph.cox_wermuth.marginal import MarginalRegression
from chaingraph.cox_wermuth.side_by_side import FamilyComparison, FamilyTests, Standing
from chaingraph.errors import Error, SourceError, listing
from chaingraph.notes import Note, inform
from chaingraph.report.document import Facts, Notes, Section
from chaingraph.report.numbers import number, p_text, statistic
from chaingraph.report.summary import Summary
from chaingraph.results import worded


def joint_binary_summary(fit: JointBinaryFit) -> Summary:
    facts = {
        "Link": fit.link,
        "People": fit.n,
        "Likelihood": f"log likelihood {statistic(fit.loglik)}, AIC {statistic(fit.aic)}",
    }
    table = pd.DataFrame({"term": fit.params.index, "ξ": fit.params, "standard error": fit.se})
    coding = "First levels are coded −1 and second levels +1. Continuous variables are centred."
    return Summary(
        f"Joint binary model {fit.model}",
        Section("", Facts(facts), table, Notes([coding, *fit.notes])),
    )


def marginal_summary(marginal: MarginalRegression) -> Summary:
    table = marginal.effects.assign(marginal=marginal.params).rename_axis("term").reset_index()
    notes = [f"The indirect part goes through {marginal.over}, taken as linear in the other terms."]
    if marginal.link != "identity":
        end = (
            "." if marginal.exact else ", approximately: the marginal curve is not quite logistic."
        )
        notes.append(
            f"With {marginal.over} normal, the totals shrink by a factor of "
            f"{marginal.attenuation:.3f}{end}"
        )
    return Summary(
        f"{marginal.fit.model}, averaged over {marginal.over}", Section("", table, Notes(notes))
    )


def efficiency_summary(both: LinearProbability) -> Summary:
    fit = both.least_squares
    facts = {
        "People": fit.n,
        "Residual mean square": (
            f"{number(both.residual_mean_square)}, expected {number(both.expected_mean_square)}"
        ),
        "Variance of the response": both.total_variance,
        "Lack of fit": f"Pearson {statistic(both.pearson)} on {both.df:,} df",
    }
    table = both.table[["ls", "ml", "variance ratio"]].rename_axis("term").reset_index()
    caveat = "The lack of fit is a test only if each value of the predictors has several people."
    return Summary(
        f"Least squares and maximum likelihood for {fit.model}",
        Section("", Facts(facts), table, Notes([caveat, *fit.notes])),
    )


def standing_summary(standing: Standing) -> Summary:
    return Summary(
        f"That {standing.hypothesis}, in the family {standing.family!r}",
        Section("", standing.explanation),
    )


def family_tests_summary(tests: FamilyTests) -> Summary:
    rows = [
        (
            name,
            row["standing"],
            statistic(row["statistic"]),
            int(row["df"]),
            None if np.isnan(row["p_value"]) else p_text(row["p_value"]),
        )
        if np.isfinite(row["statistic"])
        else (name, row["standing"], None, None, None)
        for name, row in tests.table.iterrows()
    ]
    table = pd.DataFrame(
        rows, columns=["family", "standing", "statistic", "df", "result"], dtype=object
    )
    return Summary(f"Tests that {tests.hypothesis}", Section("", table, Notes(tests.notes)))


def families_summary(study: FamilyComparison) -> Summary:
    figures = study.table[["loglik", "n_params", "behind"]].itertuples()
    rows = [
        (name, statistic(loglik), size, statistic(behind)) for name, loglik, size, behind in figures
    ]
    table = pd.DataFrame(rows, columns=["family", "log likelihood", "parameters", "AIC behind"])
    key = [f"{name}: {words}." for name, words in study.table["description"].items()]
    sections = [
        Section("", study.verdict, table, Notes(study.notes)),
        Section("The families", Notes(key)),
    ]
    if study.has_profile:
        sections.append(Section("Profile", *worded([profile_note(study)])))
    fixed = f", given {listing(study.catalogue.fixed)}" if study.catalogue.fixed else ""
    return Summary(f"Families for {listing(study.catalogue.names)}{fixed}", *sections)


def profile_note(study: FamilyComparison) -> Note:
    """Say how much the profile varies, or why there is none."""
    try:
        return inform("profile", spread=np.ptp(study.profile().to_numpy()))
    except SourceError:
        raise
    except Error as error:
        return inform("no profile", reason=str(error))
