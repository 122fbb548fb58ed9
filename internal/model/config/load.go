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

	"gopkg.in/ini.v1"

	"github.com/ingot-metal/ingot/internal/model"
)

// maxFileSize is ample: Ironic's sample file, with all its comments, is 300 KB.
const maxFileSize = 4 << 20

// Load applies the files in order, then the environment. It returns a warning
// for each option that Ingot does not act on, and fails if that is a restriction.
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
	return l.config, l.warnings, nil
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
	// refusals holds the restrictions that Ingot cannot enforce, by option.
	refusals map[string]error
	// namesKeystone and namesUserFile are signs that logins are wanted.
	namesKeystone, namesUserFile bool
}

func newLoader(extensions ...any) *loader {
	c := Defaults(extensions...)
	return &loader{config: c, options: c.options(), refusals: map[string]error{}}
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
	i := slices.IndexFunc(l.options, func(o option) bool { return o.is(group, name) })
	if i < 0 {
		return option{}, false
	}
	return l.options[i], true
}

func (l *loader) suggest(group, name string) string {
	var known []string
	for _, o := range l.options {
		if strings.EqualFold(o.group, group) {
			known = append(known, o.name)
		}
	}
	return model.Suggest(name, known)
}

func (l *loader) set(origin, group, name, value string) error {
	l.note(group, name)
	if o, known := l.find(group, name); known {
		if err := o.set(value); err != nil {
			return fmt.Errorf("%s: %w", o, err)
		}
		return nil
	}
	// A later value may lift a restriction.
	option := strings.ToLower(group) + "." + name
	delete(l.refusals, option)
	if reason := unenforced(group, name, value); reason != "" {
		l.refusals[option] = fmt.Errorf("%s: [%s]%s: %s", origin, group, name, reason)
	}
	warning := fmt.Sprintf("%s: Ingot does not act on [%s]%s.%s", origin, group, name, l.suggest(group, name))
	if !slices.Contains(l.warnings, warning) {
		l.warnings = append(l.warnings, warning)
	}
	return nil
}
