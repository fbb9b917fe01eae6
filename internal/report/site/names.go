package site

// DataFolder holds the rest of a report, beside the entry file. Writing a report removes earlier ones' files from it.
const DataFolder = dataFolder
