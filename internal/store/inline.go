package store

import (
	"regexp"
	"strings"
)

var (
	// declaration is a line that gives names in capitals to literals, or to single keys and arguments.
	declaration = regexp.MustCompile(`^local ([A-Z_, ]+) = ((?:` + literal + `)(?:, (?:` + literal + `))*)(?: --.*)?$`)
	literals    = regexp.MustCompile(literal)
	// token finds strings and comments too, so that names inside them are passed over.
	token = regexp.MustCompile(`'[^']*'|--.*|\.?\b[A-Z][A-Z_]+\b`)
)

const literal = `'[^']*'|\d+|(?:KEYS|ARGV)\[\d+\]`

// inlineConstants writes each constant's value where its name is used, and keeps the lines' numbers. Redis defines
// a script's functions anew for every run, and allocates for each outer name that one of them mentions.
func inlineConstants(source string) string {
	values := map[string]string{}
	lines := strings.Split(source, "\n")
	for i, line := range lines {
		if declared := declaration.FindStringSubmatch(line); declared != nil {
			names := strings.Split(declared[1], ", ")
			for j, value := range literals.FindAllString(declared[2], len(names)) {
				values[names[j]] = value
			}
			lines[i] = ""
			continue
		}
		lines[i] = token.ReplaceAllStringFunc(line, func(word string) string {
			if value, ok := values[word]; ok {
				return value
			}
			return word
		})
	}
	return strings.Join(lines, "\n")
}
