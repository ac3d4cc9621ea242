"""Write the synthetic files that the manual's commands use: customers.csv, test.csv and new.csv."""

import csv
import random
from datetime import date, timedelta

random.seed(0)


def make_customer(number: int, is_labelled: bool) -> dict[str, object]:
    plan = random.choice(["basic", "plus"])
    months = round(random.uniform(0, 48), 2)
    has_churned = months + random.gauss(0, 4) < (24 if plan == "basic" else 8)
    row = {
        "customer": f"C{number:04}",
        "household": f"H{number // 2:04}",
        "joined": date(2024, 1, 1) + timedelta(random.randrange(366)),
        "plan": plan,
        "months": months,
    }
    return row | {"churned": "yes" if has_churned else "no"} if is_labelled else row


CUSTOMER_NUMBERS = {"customers.csv": range(800), "test.csv": range(800, 1000), "new.csv": range(1000, 4000)}
for name, numbers in CUSTOMER_NUMBERS.items():
    rows = [make_customer(number, is_labelled=name != "new.csv") for number in numbers]
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
