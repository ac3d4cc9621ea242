"""Reviewing a finite pool until a bound on its errors meets a target."""
