"""The works that the methods paragraph may cite, under the words by which it does."""

REFERENCES = {
    "Belloni, Chernozhukov and Hansen 2014": (
        "Belloni A, Chernozhukov V, Hansen C (2014). Inference on treatment effects after "
        "selection among high-dimensional controls. Review of Economic Studies 81, 608–650."
    ),
    "Binder 1983": (
        "Binder DA (1983). On the variances of asymptotically normal estimators from complex "
        "surveys. International Statistical Review 51, 279–292."
    ),
    "Cox and Wermuth 1996": (
        "Cox DR, Wermuth N (1996). Multivariate Dependencies: Models, Analysis and "
        "Interpretation. Chapman & Hall."
    ),
    "Dempster, Laird and Rubin 1977": (
        "Dempster AP, Laird NM, Rubin DB (1977). Maximum likelihood from incomplete data via the "
        "EM algorithm. Journal of the Royal Statistical Society B 39, 1–38."
    ),
    "MacKinnon and White 1985": (
        "MacKinnon JG, White H (1985). Some heteroskedasticity-consistent covariance matrix "
        "estimators with improved finite sample properties. Journal of Econometrics 29, 305–325."
    ),
    "Rao and Scott 1984": (
        "Rao JNK, Scott AJ (1984). On chi-squared tests for multiway contingency tables with cell "
        "proportions estimated from survey data. Annals of Statistics 12, 46–60."
    ),
    "Rubin 1987": "Rubin DB (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.",
    "van Buuren 2018": (
        "van Buuren S (2018). Flexible Imputation of Missing Data, 2nd edition. Chapman & Hall/CRC."
    ),
    "VanderWeele and Ding 2017": (
        "VanderWeele TJ, Ding P (2017). Sensitivity analysis in observational research: "
        "introducing the E-value. Annals of Internal Medicine 167, 268–274."
    ),
    "Wermuth and Sadeghi 2012": (
        "Wermuth N, Sadeghi K (2012). Sequences of regressions and their independences. TEST 21, "
        "215–252."
    ),
}
