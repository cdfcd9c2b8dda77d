"""Models, their terms and their columns as records. No model text is parsed again."""

from collections.abc import Iterable, Sequence

from chaingraph import schema
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.structure.chain import Step
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.expressions import Expression
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.network import Network
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import Term


def record_terms(terms: Iterable[Term]) -> list[schema.TermRecord]:
    """Return the terms in their order, or the simplest first if they are a set."""
    if isinstance(terms, frozenset):
        terms = sorted(terms, key=lambda term: term.key)
    return list(map(_record_term, terms))


def _record_term(term: Term) -> schema.TermRecord:
    record: schema.TermRecord = {
        "discrete": sorted(term.discrete),
        "continuous": list(term.continuous),
    }
    if term.scored:
        record["scored"] = sorted(term.scored)
    return record


def restore_terms(records: Iterable[schema.TermRecord]) -> list[Term]:
    return [
        Term(frozenset(t["discrete"]), tuple(t["continuous"]), frozenset(t.get("scored", ())))
        for t in records
    ]


def record_expression(expression: Expression) -> schema.ExpressionRecord:
    record: schema.ExpressionRecord = {"operator": expression.operator}
    if expression.operands:
        record["operands"] = list(map(record_expression, expression.operands))
    if expression.text:
        record["text"] = expression.text
    if expression.values:
        record["values"] = list(expression.values)
    return record


def restore_expression(record: schema.ExpressionRecord) -> Expression:
    operands = tuple(map(restore_expression, record.get("operands", ())))
    values = tuple(record.get("values", ()))
    return Expression(record["operator"], operands, record.get("text", ""), values)


def record_regressors(model_matrix: ModelMatrix) -> list[schema.RegressorRecord]:
    return [
        {"name": name, "term": term, "factors": [(record_expression(f), code) for f, code in keys]}
        for keys, name, term in zip(
            model_matrix.columns, model_matrix.names, model_matrix.terms, strict=True
        )
    ]


def restore_regressors(records: Sequence[schema.RegressorRecord]) -> ModelMatrix:
    return ModelMatrix(
        [tuple((restore_expression(f), code) for f, code in r["factors"]) for r in records],
        [record["name"] for record in records],
        [record["term"] for record in records],
    )


def record_interaction_model(model: Model) -> schema.InteractionModelRecord:
    return {
        "kind": "interaction",
        "terms": record_terms(model.terms),
        "given": sorted(model.given),
        "continuous": sorted(model.continuous),
    }


def restore_interaction_model(record: schema.InteractionModelRecord) -> Model:
    given, continuous = frozenset(record["given"]), frozenset(record["continuous"])
    return Model.from_terms(restore_terms(record["terms"]), given, continuous)


def record_regression_model(model: Regression) -> schema.RegressionModelRecord:
    return {
        "kind": "regression",
        "response": record_expression(model.response),
        "terms": [list(map(record_expression, term)) for term in model.terms],
        "given": sorted(model.given),
        "link": model.link,
        "method": model.method,
        "family": model.family,
        "warnings": list(model.remarks),
    }


def record_latent_model(model: LatentNormal) -> schema.LatentModelRecord:
    return {
        "kind": "latent normal",
        "responses": list(model.names),
        "given": sorted(model.given),
        "method": model.method,
        "standard_errors": model.se,
    }


def record_network_model(model: Network) -> schema.NetworkModelRecord:
    regressions = list(map(record_regression_model, model.regressions))
    return {"kind": "network", "regressions": regressions, "given": sorted(model.given)}


def record_dashed_model(model: CovarianceGraph) -> schema.DashedModelRecord:
    return {
        "kind": "covariance graph",
        "regressions": list(map(record_regression_model, model.regressions)),
        "lines": list(map(list, model.pairs)),
        "given": sorted(model.given),
    }


def _restore_regression(record: schema.RegressionModelRecord) -> Regression:
    return Regression.from_terms(
        restore_expression(record["response"]),
        [tuple(map(restore_expression, term)) for term in record["terms"]],
        record["link"],
        record["method"],
        frozenset(record["given"]),
        record["warnings"],
        record["family"],
    )


def restore_step(record: schema.StepModelRecord) -> Step:
    if record["kind"] == "interaction":
        return restore_interaction_model(record)
    if record["kind"] == "regression":
        return _restore_regression(record)
    if record["kind"] == "network":
        regressions = map(_restore_regression, record["regressions"])
        return Network.from_regressions(regressions, frozenset(record["given"]))
    if record["kind"] == "covariance graph":
        regressions, given = map(_restore_regression, record["regressions"]), record["given"]
        return CovarianceGraph.from_regressions(regressions, record["lines"], frozenset(given))
    if record["kind"] == "latent normal":
        method, se = record["method"], record["standard_errors"]
        model = LatentNormal(record["responses"], method=method, se=se)
        return model.conditioned(frozenset(record["given"]))
    raise KeyError(record["kind"])
