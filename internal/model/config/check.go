package config

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// Verdict says what becomes of an option.
type Verdict string

// The verdicts.
const (
	Honoured Verdict = "honoured"
	// Ignored options have no job in Ingot.
	Ignored Verdict = "ignored"
	// Unsupported options ask for something that Ingot will not do.
	Unsupported Verdict = "unsupported"
	// Refused options stop the server from starting.
	Refused Verdict = "refused"
)

// A Finding is about one option in one file or variable.
type Finding struct {
	Origin  string  `json:"origin"`
	Option  string  `json:"option"`
	Verdict Verdict `json:"verdict"`
	// Value has its secrets masked. Only that of an option which Ingot knows is
	// given, since only there is it known what is a secret.
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"`
}

// Check is Load that goes on past a bad value, and accounts for every option.
func Check(files, environment []string, extensions ...any) (*Config, []Finding, error) {
	l, findings := newLoader(extensions...), []Finding{}
	last := map[string]int{}
	err := eachSetting(files, environment, func(origin, group, name, value string) error {
		l.note(group, name)
		o, known := l.find(group, name)
		if !known {
			f := l.unknown(origin, group, name, value)
			option := strings.ToLower(f.Option)
			if i, again := last[option]; again && findings[i].Verdict == Refused {
				findings[i].Verdict, findings[i].Reason = Ignored, "A later value, in "+origin+", replaces this one."
			}
			last[option], findings = len(findings), append(findings, f)
			return nil
		}
		f := Finding{origin, o.String(), Honoured, o.shown(value), o.tag.Get("doc")}
		if l.outranked(o, origin, group, name) {
			f.Option, f.Verdict, f.Reason = "["+group+"]"+name, Ignored, "The file also has its current name, "+o.String()+"."
			findings = append(findings, f)
			return nil
		}
		if err := o.set(value); err != nil {
			f.Verdict, f.Reason = Refused, strings.TrimSpace(model.Redact(err.Error())+". "+o.doubt(value))
		} else if doubt := o.doubt(value); doubt != "" {
			f.Verdict, f.Reason = Unsupported, doubt
		}
		if i, again := last[f.Option]; again && !o.gathers() && findings[i].Verdict != Refused {
			findings[i].Verdict, findings[i].Reason = Ignored, "A later value, in "+origin+", replaces this one."
		}
		last[f.Option], findings = len(findings), append(findings, f)
		return nil
	})
	if err := l.settle(files); err != nil {
		findings = append(findings, Finding{Origin: "the defaults", Option: "[DEFAULT]auth_strategy", Verdict: Refused, Reason: err.Error() + "."})
	}
	return l.config, findings, err
}

// unknown accounts for an option that Ingot lacks.
func (l *loader) unknown(origin, group, name, value string) Finding {
	f := Finding{Origin: origin, Option: "[" + group + "]" + name, Verdict: Refused, Reason: unenforced(group, name, value)}
	if f.Reason == "" {
		f.Verdict, f.Reason = foreign(group, name, value)
	}
	if f.Reason == "" {
		f.Verdict, f.Reason = Unsupported, "Ingot has no such option, so it has no effect."+l.suggest(group, name)
	}
	return f
}

// doubt says why a value is likely not read as its writer meant, or returns "".
func (o option) doubt(value string) string {
	value, shown := strings.TrimSpace(value), o.shown(value)
	if unseen := invisible.FindString(value); unseen != "" {
		return fmt.Sprintf("The value has a no-break space or another invisible character (%U), which is not read as a space. Type the value again.", []rune(unseen)[0])
	}
	if mark := trailingComment.FindStringSubmatch(shown); mark != nil && unquote(value) == value {
		return fmt.Sprintf("The %s and the text after it are part of the value. Put a comment on a line of its own, or the value in quotes.", mark[1])
	}
	if variable := reference.FindString(strings.ReplaceAll(shown, "$default_hooks", "")); variable != "" {
		return fmt.Sprintf("Ingot does not expand %s. Write the value out.", variable)
	}
	return ""
}

// gathers reports whether a repeated option adds to its value.
func (o option) gathers() bool {
	return o.tag.Get("repeat") != "" || reflect.TypeOf(o.field).Elem().Kind() == reflect.Map
}

var (
	// reference is how one of Ironic's options takes the value of another.
	reference       = regexp.MustCompile(`\$\{?[A-Za-z_][\w.]*\}?`)
	trailingComment = regexp.MustCompile(`(?:^|[ \t])([#;])`)
	invisible       = regexp.MustCompile(`[\x{a0}\x{1680}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}\p{Cf}]`)
	// login is greedy, since a password may hold any character.
	login     = regexp.MustCompile(`(?s)://.*@`)
	parameter = regexp.MustCompile(`[\w.-]+=("[^"]*"|\S+)`)
)

func (o option) shown(value string) string {
	if value = unquote(strings.TrimSpace(value)); value != "" && model.IsSecretKey(o.name) {
		return model.Masked
	}
	return parameter.ReplaceAllStringFunc(model.Redact(login.ReplaceAllString(value, "://"+model.Masked+"@")), func(pair string) string {
		if key, _, _ := strings.Cut(pair, "="); model.IsSecretKey(key) || strings.Contains(key, "pwd") {
			return key + "=" + model.Masked
		}
		return pair
	})
}
