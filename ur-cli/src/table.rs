//! Aligned columns.

#[derive(Clone, Copy)]
pub(crate) enum Align {
    Left,
    Right,
}

/// The rows under their headings, a line each. A column that is empty in every row is left out.
pub(crate) fn table(
    columns: &[(&str, Align)],
    rows: impl Iterator<Item = impl Into<Vec<String>>>,
) -> String {
    let headings = Vec::from_iter(columns.iter().map(|&(heading, _)| heading.to_owned()));
    let lines: Vec<_> = [headings].into_iter().chain(rows.map(Into::into)).collect();
    let used =
        (0..columns.len()).filter(|&column| lines[1..].iter().any(|row| !row[column].is_empty()));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = used.map(|column| (column, width(column).unwrap_or(0))).collect();
    if widths.is_empty() {
        return String::new();
    }
    let line = |line: &Vec<String>| {
        let cells = widths.iter().map(|&(column, width)| match columns[column].1 {
            Align::Left => format!("{:<width$}  ", line[column]),
            Align::Right => format!("{:>width$}  ", line[column]),
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    lines.iter().map(line).collect()
}
