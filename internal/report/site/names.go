package site

// DataFolder, beside the entry file, holds the rest of a report. Writing a report removes earlier ones' files from it.
const DataFolder = dataFolder
