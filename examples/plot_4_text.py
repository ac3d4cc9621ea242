"""
Free text with other columns
============================

The default model detects a text column and combines it with the other columns. It uses character n-grams, so it
tolerates typos.
"""

# %%
# The synthetic support tickets contain typos. The message determines the topic, but a billing ticket over $200 goes to
# the accounts queue, so the label depends on both columns.
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import PercentFormatter

from optiboost import OptimalBoostClassifier

PROBLEMS = {
    "billing": ["I was charged twice", "the invoice is wrong", "my refund never came", "the payment was declined"],
    "shipping": ["the parcel never came", "the courier is late", "the tracking is wrong", "the box was damaged"],
    "login": ["my password is rejected", "the account is locked", "the reset link never came", "I cannot sign in"],
}
OPENINGS = ["Hello,", "Hi there,", "Dear team,", "Good morning,", "Sorry, but", "Once again"]
ENDINGS = ["Please help.", "Thanks a lot.", "What can I do?", "This is urgent.", "Call me back."]
rng = np.random.default_rng(0)


def add_typos(sentence):
    return "".join(letter for letter in sentence if rng.random() > 0.05)


def make_tickets(n_rows):
    topics = rng.choice(list(PROBLEMS), n_rows)
    messages = [f"{rng.choice(OPENINGS)} {rng.choice(PROBLEMS[topic])}. {rng.choice(ENDINGS)}" for topic in topics]
    amounts = rng.uniform(1, 400, n_rows).round(2)
    queues = np.where((topics == "billing") & (amounts > 200), "accounts", topics)
    return {"message": [add_typos(message) for message in messages], "amount": amounts}, queues


X_train, y_train = make_tickets(300)
X_test, y_test = make_tickets(1000)
for row in range(4):
    print(f"{y_train[row]:9}{X_train['amount'][row]:7.2f}  {X_train['message'][row]}")

# %%
# The text column is detected automatically.
model = OptimalBoostClassifier(random_state=0).fit(X_train, y_train)
print(model.schema_)

X_new = {"message": ["you chraged me twice!", "you chraged me twice!", "Forgot my pasword"], "amount": [20, 350, 350]}
print(model.predict(X_new))

# %%
# Neither column suffices alone. These messages follow a few templates, so real text needs more labels.
errors = {"Both columns": 1 - model.score(X_test, y_test)}
for name in X_train:
    single_column_model = OptimalBoostClassifier(random_state=0).fit({name: X_train[name]}, y_train)
    errors[f"Only the {name}"] = 1 - single_column_model.score({name: X_test[name]}, y_test)

figure, ax = plt.subplots(figsize=(6.5, 2.8), layout="constrained")
ax.bar_label(ax.barh(list(errors), list(errors.values())), fmt="{:.1%}", padding=3)
ax.set(xlabel="Test error", xlim=(0, 0.8))
ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
plt.show()
