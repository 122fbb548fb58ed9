package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"gopkg.in/ini.v1"

	"github.com/ingot-metal/ingot/internal/model"
)

// maxFileSize is ample: Ironic's sample file, with all its comments, is 300 KB.
const maxFileSize = 4 << 20

// Load applies the files in order, then the environment. It returns a warning
// for each option that asks for what Ingot does not do, and one for all that it
// does not need. It fails on a restriction that Ingot does not enforce.
// For the extensions, see Defaults.
func Load(files, environment []string, extensions ...any) (c *Config, warnings []string, err error) {
	l := newLoader(extensions...)
	if err := eachSetting(files, environment, l.set); err != nil {
		return nil, nil, err
	}
	var refusals []error
	for _, option := range slices.Sorted(maps.Keys(l.refusals)) {
		refusals = append(refusals, l.refusals[option])
	}
	if err := errors.Join(append(refusals, l.settle(files))...); err != nil {
		return nil, nil, err
	}
	if l.needless != nil {
		l.warnings = append(l.warnings, "Ingot does not need these options, and `ingot config check` says why: "+strings.Join(l.needless, ", "))
	}
	return l.config, l.warnings, nil
}

// DatabaseOf returns [database]connection of Ironic's files, whatever else they hold.
func DatabaseOf(files []string) (string, error) {
	l := newLoader()
	err := eachSetting(files, nil, func(origin, group, name, value string) error {
		if o, known := l.find(group, name); !known || !o.is("database", "connection") {
			return nil
		}
		return l.set(origin, group, name, value)
	})
	// There, $$ stands for a dollar sign.
	return strings.ReplaceAll(l.config.Database.Connection, "$$", "$"), err
}

// A visitor is given each option, with its name in the usual spelling.
type visitor func(origin, group, name, value string) error

func usualName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

func eachSetting(files, environment []string, visit visitor) error {
	for _, path := range files {
		data, err := readFile(path)
		if err == nil {
			err = parse(path, data, visit)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, entry := range environment {
		variable, value, _ := strings.Cut(entry, "=")
		rest, ours := strings.CutPrefix(variable, "OS_")
		if group, name, ok := strings.Cut(rest, "__"); ours && ok {
			if err := visit(variable, group, usualName(name), value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

type loader struct {
	config   *Config
	options  []option
	warnings []string
	// needless lists the options that have no job in Ingot.
	needless []string
	// setIn holds where each option was last set by its current name.
	setIn map[string]string
	// refusals holds the restrictions that Ingot cannot enforce, by option.
	refusals map[string]error
	// namesKeystone and namesUserFile are signs that logins are wanted.
	namesKeystone, namesUserFile bool
}

func newLoader(extensions ...any) *loader {
	c := Defaults(extensions...)
	return &loader{config: c, options: c.options(), refusals: map[string]error{}, setIn: map[string]string{}}
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err == nil && len(data) > maxFileSize {
		err = fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)
	}
	return data, err
}

var (
	comment = regexp.MustCompile(`(?m)^[ \t]*[#;][^\r\n]*`)
	// title is what stands above the first group and cannot be an option.
	title = regexp.MustCompile(`\A([^\[\]=:\n]*\n)+[ \t]*\[`)
)

func parse(origin string, data []byte, visit visitor) error {
	text, err := model.DecodeText(data)
	if err != nil {
		// The encoding of a comment does not matter.
		if text, err = model.DecodeText(comment.ReplaceAll(data, nil)); err != nil {
			return err
		}
	}
	text = title.ReplaceAllStringFunc(text, func(lines string) string { return strings.Repeat("\n", strings.Count(lines, "\n")) + "[" })
	file, err := ini.LoadSources(ini.LoadOptions{
		AllowShadows: true, AllowDuplicateShadowValues: true, AllowPythonMultilineValues: true,
		IgnoreInlineComment: true, IgnoreContinuation: true, PreserveSurroundedQuote: true,
	}, []byte(text))
	if err != nil {
		return syntaxError(text, err)
	}
	for _, section := range file.Sections() {
		for _, key := range section.Keys() {
			values := key.ValueWithShadows()
			if len(values) == 0 {
				values = []string{""}
			}
			for _, value := range values {
				if err := visit(origin, strings.TrimSpace(section.Name()), usualName(key.Name()), value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// syntaxError gives a line's number in place of the library's quotation of it,
// which could hold a password.
func syntaxError(text string, err error) error {
	const advice = "is neither a [group], an option = value nor a comment"
	_, quoted, _ := strings.Cut(err.Error(), ": ")
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line != "" && line == strings.TrimSpace(quoted) {
			return fmt.Errorf("line %d %s", i+1, advice)
		}
	}
	return errors.New("a line " + advice)
}

func (l *loader) find(group, name string) (option, bool) {
	i := slices.IndexFunc(l.options, func(o option) bool { return o.answersTo(group, name) })
	if i < 0 {
		return option{}, false
	}
	return l.options[i], true
}

// outranked reports whether an option comes under an older name, in a file that
// has given its current one. As in Ironic, their order there does not matter.
func (l *loader) outranked(o option, origin, group, name string) bool {
	if o.is(group, name) {
		l.setIn[o.String()] = origin
		return false
	}
	return l.setIn[o.String()] == origin
}

// suggest offers only what is a slip away, since a name that is further off is
// more likely another of Ironic's.
func (l *loader) suggest(group, name string) string {
	var near []string
	for _, o := range l.options {
		if strings.EqualFold(o.group, group) && levenshtein.ComputeDistance(model.Shorten(name, 80), o.name) <= typos {
			near = append(near, o.name)
		}
	}
	return model.Suggest(name, near)
}

func (l *loader) set(origin, group, name, value string) error {
	l.note(group, name)
	o, known := l.find(group, name)
	if !known {
		l.setUnknown(l.unknown(origin, group, name, value))
		return nil
	}
	if l.outranked(o, origin, group, name) {
		return nil
	}
	doubt := o.doubt(value)
	switch err := o.set(value); {
	case err != nil && doubt != "":
		return fmt.Errorf("%s: %w. %s", o, err, doubt)
	case err != nil:
		return fmt.Errorf("%s: %w", o, err)
	case doubt != "":
		l.warnings = appendNew(l.warnings, fmt.Sprintf("%s: %s: %s", origin, o, doubt))
	}
	return nil
}

func (l *loader) setUnknown(f Finding) {
	// A later value may lift a restriction.
	option := strings.ToLower(f.Option)
	delete(l.refusals, option)
	switch f.Verdict {
	case Refused:
		l.refusals[option] = fmt.Errorf("%s: %s: %s", f.Origin, f.Option, f.Reason)
	case Ignored:
		l.needless = appendNew(l.needless, f.Option)
	default:
		l.warnings = appendNew(l.warnings, fmt.Sprintf("%s: Ingot does not act on %s. %s", f.Origin, f.Option, f.Reason))
	}
}

func appendNew(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}
