"""The works that the methods cite."""

from foldwise.words import translated

WORKS = {
    "attention": "Ilse M, Tomczak JM, Welling M. Attention-based deep multiple instance learning. Proceedings of the "
    "35th International Conference on Machine Learning. PMLR 2018;80:2127–2136.",
    "austin": "Austin PC. Balance diagnostics for comparing the distribution of baseline covariates between treatment "
    "groups in propensity-score matched samples. Stat Med 2009;28(25):3083–3107. doi:10.1002/sim.3697",
    "bland-altman": "Bland JM, Altman DG. Statistical methods for assessing agreement between two methods of clinical "
    "measurement. Lancet 1986;327(8476):307–310. doi:10.1016/S0140-6736(86)90837-8",
    "bootstrap": "Field CA, Welsh AH. Bootstrapping clustered data. J R Stat Soc Series B 2007;69(3):369–390. "
    "doi:10.1111/j.1467-9868.2007.00593.x",
    "calibration": "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. Calibration: the Achilles heel "
    "of predictive analytics. BMC Med 2019;17:230. doi:10.1186/s12916-019-1466-7",
    "claim": "Tejani AS, Klontzas ME, Gatti AA, et al. Checklist for Artificial Intelligence in Medical Imaging "
    "(CLAIM): 2024 update. Radiol Artif Intell 2024;6(4):e240300. doi:10.1148/ryai.240300",
    "conformal": "Angelopoulos AN, Bates S. Conformal prediction: a gentle introduction. Found Trends Mach Learn "
    "2023;16(4):494–591. doi:10.1561/2200000101",
    "decision-curve": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models. "
    "Med Decis Making 2006;26(6):565–574. doi:10.1177/0272989X06295361",
    "dinov2": "Oquab M, Darcet T, Moutakanni T, et al. DINOv2: learning robust visual features without supervision. "
    "Trans Mach Learn Res 2024. arXiv:2304.07193",
    "kappa": "Cohen J. Weighted kappa: nominal scale agreement with provision for scaled disagreement or partial "
    "credit. Psychol Bull 1968;70(4):213–220. doi:10.1037/h0026256",
    "metrics-reloaded": "Maier-Hein L, Reinke A, Godau P, et al. Metrics reloaded: recommendations for image analysis "
    "validation. Nat Methods 2024;21(2):195–212. doi:10.1038/s41592-023-02151-z",
    "ordinal": "McCullagh P. Regression models for ordinal data. J R Stat Soc Series B 1980;42(2):109–127. "
    "doi:10.1111/j.2517-6161.1980.tb01109.x",
    "resnet": "He K, Zhang X, Ren S, Sun J. Deep residual learning for image recognition. Proceedings of the IEEE "
    "Conference on Computer Vision and Pattern Recognition 2016:770–778. doi:10.1109/CVPR.2016.90",
    "ridge": "Hoerl AE, Kennard RW. Ridge regression: biased estimation for nonorthogonal problems. Technometrics "
    "1970;12(1):55–67. doi:10.1080/00401706.1970.10488634",
    "tripod": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting clinical "
    "prediction models that use regression or machine learning methods. BMJ 2024;385:e078378. "
    "doi:10.1136/bmj-2023-078378",
    "wilson": "Wilson EB. Probable inference, the law of succession, and statistical inference. J Am Stat Assoc "
    "1927;22(158):209–212. doi:10.1080/01621459.1927.10502953",
}


class Cited(str):
    """A sentence that the paper follows with the numbers of its `works`."""

    works: tuple[str, ...]


def cite(sentence: str, *works: str) -> str:
    """Each work is a key of `WORKS`, or a reference in full."""
    cited = Cited(translated(sentence))
    cited.works = tuple(WORKS.get(it, it) for it in works)
    return cited


def works_on(network: str) -> list[str]:
    """The papers of the networks that foldwise chooses by itself."""
    return [it for it in ("dinov2", "resnet") if network.startswith(it) or f"_{it}." in network]
