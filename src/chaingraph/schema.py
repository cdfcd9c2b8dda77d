"""The saved format, version 2, as plain JSON. `docs/saved-fits.md` explains each key.

These keys are a promise to users, and owe nothing to the names of classes and attributes. A reader
ignores keys that it does not know, so an optional key may be added. Any other change needs a new
version, and a migration in `storage/`.
"""

from typing import Any, Literal, NotRequired, TypedDict

FORMAT, VERSION = "chaingraph fit", 2

Number = float | str  # the text is "NaN", "Infinity" or "-Infinity"
Value = Any  # null, a scalar, a list of values, {"number": Number} or {"note": NoteRecord}
Zeros = list[dict[str, int]]  # each impossible combination, as the code of each variable's level
Column = list[tuple[str, int | None]]  # a product of levels, scores and continuous variables


class ArrayRecord(TypedDict):
    """Entries row by row. With a `triangle`, only those on and below the diagonal are listed."""

    shape: list[int]
    entries: list[Number]
    triangle: NotRequired[Literal["symmetric", "lower"]]


class TableRecord(TypedDict):
    """Cells, listed by `codes` or as a full `grid` with the last variable changing fastest."""

    size: int
    grid: NotRequired[dict[str, int]]
    codes: NotRequired[dict[str, list[int]]]
    points: NotRequired[dict[str, list[Number]]]
    counts: NotRequired[list[Number]]


class FrameColumn(TypedDict):
    name: str
    type: str
    entries: list[Value]


class NoteRecord(TypedDict):
    code: str
    severity: str
    about: list[str]
    figures: dict[str, Value]
    sentence: str


class VariableRecord(TypedDict):
    name: str
    levels: list[Value] | None
    ordinal: bool
    ranks: NotRequired[list[float]]


class LocationRecord(TypedDict):
    mean: float
    sd: float
    quartiles: NotRequired[list[float]]


class EstimateRecord(TypedDict):
    """Parameters, of which the data fix only the part that is orthogonal to `unidentified`."""

    parameters: ArrayRecord
    covariance: NotRequired[ArrayRecord]
    covariance_root: NotRequired[ArrayRecord]
    unidentified: ArrayRecord
    tolerance: float
    rays: ArrayRecord
    rays_screened: bool
    recession: NotRequired[ArrayRecord]


class Unavailable(TypedDict):
    unavailable: str  # the reason


# Models


class TermRecord(TypedDict):
    discrete: list[str]
    continuous: list[str]
    scored: NotRequired[list[str]]


class ExpressionRecord(TypedDict):
    operator: str
    operands: NotRequired[list["ExpressionRecord"]]
    text: NotRequired[str]
    values: NotRequired[list[float]]


class InteractionModelRecord(TypedDict):
    kind: Literal["interaction"]
    terms: list[TermRecord]
    given: list[str]
    continuous: list[str]


class RegressionModelRecord(TypedDict):
    kind: Literal["regression"]
    response: ExpressionRecord
    terms: list[list[ExpressionRecord]]
    given: list[str]
    link: str | None
    method: str
    family: str | None
    warnings: list[str]


class LatentModelRecord(TypedDict):
    kind: Literal["latent normal"]
    responses: list[str]
    given: list[str]
    method: str | None
    standard_errors: bool


class NetworkModelRecord(TypedDict):
    kind: Literal["network"]
    regressions: list[RegressionModelRecord]
    given: list[str]


class DashedModelRecord(TypedDict):
    kind: Literal["covariance graph"]
    regressions: list[RegressionModelRecord]
    lines: list[list[str]]
    given: list[str]


class ChainModelRecord(TypedDict):
    """The models of its steps are in their own fits."""

    kind: Literal["chain"]
    continuous: list[str]
    ordinal: list[str]


StepModelRecord = (
    InteractionModelRecord
    | RegressionModelRecord
    | LatentModelRecord
    | NetworkModelRecord
    | DashedModelRecord
)


# Regressions and latent normal models


class RegressorRecord(TypedDict):
    name: str
    term: str
    factors: list[tuple[ExpressionRecord, int | None]]


class RegressionEstimates(TypedDict):
    response_type: str
    link: str
    regressors: list[RegressorRecord]
    to_coefficients: ArrayRecord
    rank: int
    estimate: EstimateRecord
    pseudo_estimate: EstimateRecord | None
    dispersion: float | None
    r_squared: Number | None
    locations: dict[str, LocationRecord]


class LatentEstimates(TypedDict):
    method: str
    order: list[str]
    regressors: list[RegressorRecord]
    to_coefficients: ArrayRecord
    correlations: ArrayRecord
    thresholds: list[ArrayRecord]
    means: ArrayRecord
    sds: ArrayRecord
    covariance: ArrayRecord | None
    converged: bool
    singular: bool
    separated: dict[str, EstimateRecord]


# Interaction models


class CodingRecord(TypedDict):
    columns: list[Column]
    standardised: dict[str, LocationRecord]
    scores: NotRequired[dict[str, list[float]]]


class ConditionalTable(TypedDict):
    table: TableRecord
    parents: list[str]


class PieceRecord(TypedDict):
    terms: list[TermRecord]
    parents: list[str]
    conditional: bool
    log_likelihood: Number | None
    converged: bool


class SaturatedPiece(PieceRecord):
    kind: Literal["saturated table"]
    table: TableRecord


class LogLinearPiece(PieceRecord):
    kind: Literal["log-linear"]
    coding: CodingRecord
    estimate: EstimateRecord
    rank: int
    zeros: Zeros
    fitted: TableRecord | None


class CliqueRecord(TypedDict):
    separator: list[str]
    parent: int | None
    fitted: TableRecord


class ScaledPiece(PieceRecord):
    kind: Literal["junction tree"]
    cliques: list[CliqueRecord]
    log_factors: list[tuple[list[str], ArrayRecord]]


class TabulatedPiece(PieceRecord):
    kind: Literal["conditional tables"]
    tables: list[ConditionalTable]
    coding: CodingRecord
    estimate: EstimateRecord | Unavailable
    rank: int


class VarianceClass(TypedDict):
    slopes: ArrayRecord
    aliases: ArrayRecord
    covariance: ArrayRecord


class LinearPiece(PieceRecord):
    kind: Literal["linear"]
    coding: CodingRecord
    cells: TableRecord
    origins: ArrayRecord | None
    intercepts: ArrayRecord
    class_of_cell: list[int]
    classes: list[VarianceClass]


class CanonicalPiece(PieceRecord):
    kind: Literal["conditional gaussian"]
    coding: CodingRecord
    estimate: EstimateRecord
    zeros: Zeros
    occupied: list[TableRecord]
    fitted: TableRecord | None


AnyPiece = (
    SaturatedPiece | LogLinearPiece | ScaledPiece | TabulatedPiece | LinearPiece | CanonicalPiece
)


class VarianceCells(TypedDict):
    listed: TableRecord
    other_cells: int
    other_people: float


class BlockRecord(TypedDict):
    """Pieces whose canonical parameters are taken together."""

    pieces: list[int]
    conditional: bool
    parent_table: TableRecord | None
    estimate: EstimateRecord | Unavailable | None
    variance_cells: list[VarianceCells] | None


class DensityRecord(TypedDict):
    """A part is a block, or the number of a piece that stands alone."""

    pieces: list[AnyPiece]
    parts: list[int | BlockRecord]
    by_em: bool
    shared_margins: list[TableRecord]
    joint_estimate: EstimateRecord | Unavailable | None


class InteractionEstimates(TypedDict):
    density: DensityRecord
    all_pieces: int | BlockRecord
    pseudo_density: DensityRecord | None
    pseudo_widens_effects: bool
    locations: dict[str, LocationRecord]
    zeros: Zeros


# Fits


class ChainEstimates(TypedDict):
    steps: list["FitRecord"]


class SamplingRecord(TypedDict):
    start: list[float]
    range: list[float] | None


class NetworkEstimates(TypedDict):
    regressions: list["FitRecord"]
    sampling: dict[str, SamplingRecord]


class LineRecord(TypedDict):
    correlation: float
    information: float
    variance: float


class DashedEstimates(TypedDict):
    """Normal responses have the joint estimate, and any others have the lines."""

    regressions: list["FitRecord"]
    joint_estimate: EstimateRecord | None
    lines: list[list[LineRecord]]


class VerdictRecord(TypedDict):
    p_value: Number | None
    reason: str | None


class GoodnessRecord(TypedDict):
    deviance: Number
    df: int
    nominal_df: int
    pearson: Number | None
    williams_term: Number
    bias: Number
    under_design: VerdictRecord | None


class RobustVariances(TypedDict):
    of: list[str]
    variances: ArrayRecord
    df: ArrayRecord
    stretch: ArrayRecord | None


class CovarianceMatrix(TypedDict):
    of: list[str]
    covariance: ArrayRecord


class DesignRecord(TypedDict):
    columns: dict[str, str]
    clusters: int
    strata: int
    weighting_effect: float


class ErrorsRecord(TypedDict):
    kind: Literal["model", "robust", "robust for numbers"]
    design: DesignRecord | None
    imputations: int
    variances: list[RobustVariances]
    covariances: list[CovarianceMatrix]


class NeverSeen(TypedDict):
    variable: str
    where: str
    code: int
    adjacent: bool


class MissingRecord(TypedDict):
    method: str
    latent: list[str]
    incomplete_people: int
    log_likelihoods: list[Number]
    quadrature_refinements: int
    unidentified: int | None
    never_seen: list[NeverSeen]
    starts: list[Number]
    profiles: list[FrameColumn] | None


class SearchRecord(TypedDict):
    path: list[FrameColumn] | None
    rivals: list[FrameColumn] | None
    marginal_tests: list[FrameColumn] | None


Estimates = (
    InteractionEstimates
    | RegressionEstimates
    | LatentEstimates
    | NetworkEstimates
    | DashedEstimates
    | ChainEstimates
)


class EffectKeyRecord(TypedDict):
    response: str
    outcome: list[Any] | str | None
    variable: str
    contrast: list[Any] | None
    at: list[tuple[str, Any, bool]]
    measure: str


class EffectsRecord(TypedDict):
    keys: list[EffectKeyRecord]
    figures: ArrayRecord
    pseudo_figures: ArrayRecord | None


class FitRecord(TypedDict):
    kind: Literal["fit"]
    model: StepModelRecord | ChainModelRecord
    variables: list[VariableRecord]
    people: int
    log_likelihood: Number | None
    dimension: int
    converged: bool
    test_of_fit: GoodnessRecord | None
    notes: list[NoteRecord]
    data_notes: list[NoteRecord]
    given_table: TableRecord | None
    search: SearchRecord
    em: MissingRecord | None
    adjusted_effects: list[EffectsRecord] | None
    estimates: Estimates
    errors: ErrorsRecord


class JointBinaryRecord(TypedDict):
    kind: Literal["joint binary"]
    model: InteractionModelRecord
    link: str
    variables: list[VariableRecord]
    people: int
    log_likelihood: Number
    converged: bool
    notes: list[NoteRecord]
    responses: list[str]
    terms: list[TermRecord]
    standardised: dict[str, LocationRecord]
    parameters: ArrayRecord
    names: list[str]
    coefficients: ArrayRecord
    covariance: ArrayRecord
