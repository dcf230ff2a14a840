"""The works that the classical parts come from."""

from facebench import Citation


def _cite(key: str, text: str, kind: str, **fields: object) -> Citation:
    lines = ",\n".join(f"  {name} = {{{value}}}" for name, value in fields.items())
    return Citation(f"{text}, {fields['title']}", f"@{kind}{{{key},\n{lines}\n}}")


_TPAMI = "IEEE Transactions on Pattern Analysis and Machine Intelligence"

AHONEN_2006 = _cite(
    "ahonen2006lbp",
    "Ahonen, Hadid and Pietikäinen 2006",
    "article",
    author=r"Ahonen, Timo and Hadid, Abdenour and Pietik{\"a}inen, Matti",
    title="Face Description with Local Binary Patterns: Application to Face Recognition",
    journal=_TPAMI,
    year=2006,
)
BAUDAT_2000 = _cite(
    "baudat2000gda",
    "Baudat and Anouar 2000",
    "article",
    author="Baudat, Gaston and Anouar, Fatiha",
    title="Generalized Discriminant Analysis Using a Kernel Approach",
    journal="Neural Computation",
    year=2000,
)
BELHUMEUR_1997 = _cite(
    "belhumeur1997fisherfaces",
    "Belhumeur, Hespanha and Kriegman 1997",
    "article",
    author=r"Belhumeur, Peter N. and Hespanha, Jo{\~a}o P. and Kriegman, David J.",
    title="Eigenfaces vs. Fisherfaces: Recognition Using Class Specific Linear Projection",
    journal=_TPAMI,
    year=1997,
)
CHANG_2011 = _cite(
    "chang2011libsvm",
    "Chang and Lin 2011",
    "article",
    author="Chang, Chih-Chung and Lin, Chih-Jen",
    title="LIBSVM: A Library for Support Vector Machines",
    journal="ACM Transactions on Intelligent Systems and Technology",
    year=2011,
)
DALAL_2005 = _cite(
    "dalal2005hog",
    "Dalal and Triggs 2005",
    "inproceedings",
    author="Dalal, Navneet and Triggs, Bill",
    title="Histograms of Oriented Gradients for Human Detection",
    booktitle="IEEE Conference on Computer Vision and Pattern Recognition",
    year=2005,
)
HU_2012 = _cite(
    "hu2012sanp",
    "Hu, Mian and Owens 2012",
    "article",
    author="Hu, Yiqun and Mian, Ajmal S. and Owens, Robyn",
    title="Face Recognition Using Sparse Approximated Nearest Points between Image Sets",
    journal=_TPAMI,
    year=2012,
)
OJANSIVU_2008 = _cite(
    "ojansivu2008lpq",
    "Ojansivu and Heikkilä 2008",
    "inproceedings",
    author=r"Ojansivu, Ville and Heikkil{\"a}, Janne",
    title="Blur Insensitive Texture Classification Using Local Phase Quantization",
    booktitle="International Conference on Image and Signal Processing",
    year=2008,
)
TURK_1991 = _cite(
    "turk1991eigenfaces",
    "Turk and Pentland 1991",
    "article",
    author="Turk, Matthew and Pentland, Alex",
    title="Eigenfaces for Recognition",
    journal="Journal of Cognitive Neuroscience",
    year=1991,
)
WANG_2009 = _cite(
    "wang2009mda",
    "Wang and Chen 2009",
    "inproceedings",
    author="Wang, Ruiping and Chen, Xilin",
    title="Manifold Discriminant Analysis",
    booktitle="IEEE Conference on Computer Vision and Pattern Recognition",
    year=2009,
)
WANG_2012 = _cite(
    "wang2012mmd",
    "Wang, Shan, Chen, Dai and Gao 2012",
    "article",
    author="Wang, Ruiping and Shan, Shiguang and Chen, Xilin and Dai, Qionghai and Gao, Wen",
    title="Manifold-Manifold Distance and Its Application to Face Recognition with Image Sets",
    journal="IEEE Transactions on Image Processing",
    year=2012,
)

HATCH_2006 = _cite(
    "hatch2006wccn",
    "Hatch, Kajarekar and Stolcke 2006",
    "inproceedings",
    author="Hatch, Andrew O. and Kajarekar, Sachin and Stolcke, Andreas",
    title="Within-Class Covariance Normalization for SVM-Based Speaker Recognition",
    booktitle="Interspeech",
    year=2006,
)
