"""The spreadsheet to which `optiboost label` appends rows and in which the user enters labels."""
