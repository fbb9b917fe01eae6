use std::collections::BTreeMap;
use std::io::{self, Read};

fn count_words(text: &str) -> BTreeMap<String, usize> {
    let words = text.split_whitespace().map(str::to_lowercase).collect::<Box<_>>();
    let mut counts = BTreeMap::new();
    for word in words.iter() {
        *counts.entry(word.clone()).or_insert(0) += 1;
    }
    counts
}

fn print_counts(counts: &BTreeMap<String, usize>) {
    for (word, count) in counts {
        println!("{count:>6} {word}");
    }
}

fn main() -> io::Result<()> {
    let mut text = String::new();
    io::stdin().read_to_string(&mut text)?;
    print_counts(&count_words(&text));
    Ok(())
}
