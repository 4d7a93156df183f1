R"table(
)table"
