package cwrapper

import (
	"path"
	"slices"
	"strings"
)

// call is a command that compiles one file to one object, split into its two steps.
type call struct {
	preprocessing, compiling []string
	object                   string
	isC                      bool
}

var (
	// preprocessorFlags take a value, in the same word or the next.
	preprocessorFlags = []string{"-I", "-D", "-U", "-include", "-isystem", "-iquote", "-idirafter", "-MF", "-MT"}
	// compilerFlags begin the words that both steps get. Any other word makes a call the real compiler's.
	compilerFlags = []string{"-O", "-g", "-f", "-m", "-W", "-w", "-std=", "-pthread", "-pedantic", "-pipe", "-ansi"}
	// unsplittable flags make further files, write the object's path into it, or act otherwise on preprocessed text.
	unsplittable = []string{"-Wp,", "-Werror", "-gsplit-dwarf", "-fprofile", "-ftest-coverage", "-fdirectives-only", "-fsyntax-only"}
)

func hasAnyPrefix(word string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}

// parse tells whether the arguments are those of such a call.
func parse(args []string) (c call, plain bool) {
	var sources []string
	for i := 0; i < len(args); i++ {
		word, hasNext := args[i], i+1 < len(args)
		switch {
		case word == "-c":
		case word == "-o" && hasNext:
			i++
			c.object = args[i]
		case slices.Contains(preprocessorFlags, word) && hasNext:
			i++
			c.preprocessing = append(c.preprocessing, word, args[i])
		case hasAnyPrefix(word, preprocessorFlags):
			c.preprocessing = append(c.preprocessing, word)
		// Without these two, the names in the list of headers would come from -o, which preprocessing does not get.
		case (word == "-MD" || word == "-MMD") && slices.Contains(args, "-MF") && slices.Contains(args, "-MT"):
			c.preprocessing = append(c.preprocessing, word)
		case hasAnyPrefix(word, compilerFlags) && !hasAnyPrefix(word, unsplittable):
			c.preprocessing, c.compiling = append(c.preprocessing, word), append(c.compiling, word)
		case !strings.HasPrefix(word, "-") && slices.Contains([]string{".c", ".cc", ".cpp", ".cxx"}, path.Ext(word)):
			sources, c.isC = append(sources, word), path.Ext(word) == ".c"
		default:
			return call{}, false
		}
	}
	c.preprocessing = slices.Concat(c.preprocessing, []string{"-E"}, sources)
	return c, len(sources) == 1 && c.object != "" && c.object != "-" && slices.Contains(args, "-c")
}
