"""The HTML report of a review."""

from optiboost.labelling.review.review import Review
from optiboost.labelling.review_project.summary import ReviewSummary
from optiboost.reporting.page import import_report_dependencies
from optiboost.reporting.review_page import render_review_report


def build_review_report(review: Review | ReviewSummary, title: str = "Review") -> str:
    """Render a self-contained HTML page with a review's progress, class counts and methods paragraph.

    It requires the `plots` extra.

    Parameters
    ----------
    review : Review or ReviewSummary
        A review, which may be unfinished, or the result of `ReviewProject.summarise`.
    title : str, default="Review"
        The page's heading.

    Returns
    -------
    str
        The page. It declares the encoding UTF-8.

    Examples
    --------
    >>> Path("review.html").write_text(build_review_report(review), "utf-8")  # doctest: +SKIP
    """
    import_report_dependencies()
    return render_review_report(ReviewSummary.from_review(review) if isinstance(review, Review) else review, title)
