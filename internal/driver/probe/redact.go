package probe

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

var (
	// secretKeys and identityKeys match the names of properties.
	secretKeys   = regexp.MustCompile(`(?i)pwd|key$|keyid|community|credential|hash|salt|certificate|pem$|signingrequest|authorization|^CurrentValue$`)
	identityKeys = regexp.MustCompile(`(?i)serial(number|num|no)?$|servicetag|servicecode|assettag|^SKU$|ppid|nodeid|serviceidentification|durablename|wwn|wwpn|` +
		`guid|(host|server|user|domain|rac|dns|initiator|target)name|fqdn|domain|iqn|email|contact|adminname|^(building|room|rack|row)|datacenter|ntp.*server|^ntp\d`)
	// neutralKeys hold versions and names, which may look like addresses.
	neutralKeys = regexp.MustCompile(`(?i)version|revision|firmware|^id$|^@odata|^target$|^uri$|mask|^oid`)

	urlPattern  = regexp.MustCompile(`\b[a-zA-Z][\w+.-]*://[^\s"']+`)
	uuidPattern = regexp.MustCompile(`(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)
	macPattern  = regexp.MustCompile(`(?i)\b[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,7}\b`)
	ipPattern   = regexp.MustCompile(`(?i)\b\d{1,3}(\.\d{1,3}){3}\b|\b[0-9a-f]{1,4}(:[0-9a-f]{0,4}){2,7}\b`)
	mailPattern = regexp.MustCompile(`\b[\w.+-]+@[a-z0-9-]+(\.[a-z0-9-]+)+\b`)
)

// eachString replaces every string in a JSON value by what change makes of it
// and of the name of its property.
func eachString(value any, key string, change func(key, text string) string) any {
	switch value := value.(type) {
	case string:
		return change(key, value)
	case []any:
		for i := range value {
			value[i] = eachString(value[i], key, change)
		}
	case document:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			value[name] = eachString(value[name], name, change)
		}
	}
	return value
}

// aliases gives each real value a stand-in, the same one wherever it appears.
type aliases map[string]string

func (a aliases) of(original string, form func(n int) string) string {
	original = strings.ToLower(original)
	if a[original] == "" {
		a[original] = form(len(a) + 1)
	}
	return a[original]
}

func (a aliases) name(original string) string {
	return a.of(original, func(n int) string { return fmt.Sprint("REDACTED", n) })
}

func (a aliases) mac(original string) string {
	if strings.Trim(original, "0:-") == "" {
		return original
	}
	return a.of(original, func(n int) string { return fmt.Sprintf("02:00:00:%02x:%02x:%02x", byte(n>>16), byte(n>>8), byte(n)) })
}

func (a aliases) uuid(original string) string {
	return a.of(original, func(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012x", n) })
}

func (a aliases) ip(original string) string {
	switch address, err := netip.ParseAddr(original); {
	case err != nil || address.IsUnspecified():
		return original
	case address.Is4():
		return a.of(original, func(n int) string { return fmt.Sprint("192.0.2.", n%254+1) })
	}
	return a.of(original, func(n int) string { return fmt.Sprintf("2001:db8::%x", uint16(n)) })
}

func isSecret(key string) bool { return model.IsSecretKey(key) || secretKeys.MatchString(key) }

// redact takes secrets out of a tree, and swaps what identifies the machine or
// its site for stand-ins. info is the probe's driver_info.
func redact(tree map[string]document, info model.Object) map[string]document {
	a := aliases{}
	everywhere := a.learn(tree, info)
	clean := map[string]document{}
	for _, link := range slices.Sorted(maps.Keys(tree)) {
		eachString(tree[link], "", func(key, text string) string {
			switch annotation := strings.Contains(key, "@"); {
			case strings.TrimSpace(text) == "":
				return text
			case !annotation && isSecret(key):
				return model.Masked
			case !annotation && identityKeys.MatchString(key) && !uuidPattern.MatchString(text):
				return a.name(strings.TrimSpace(text))
			}
			if text = everywhere(text); neutralKeys.MatchString(key) {
				return text
			}
			text = urlPattern.ReplaceAllString(text, "https://redacted.invalid/")
			return mailPattern.ReplaceAllString(ipPattern.ReplaceAllStringFunc(text, func(found string) string {
				if macPattern.FindString(found) == found {
					return found
				}
				return a.ip(found)
			}), "redacted@redacted.invalid")
		})
		clean[everywhere(link)] = tree[link]
	}
	return clean
}

// learn returns what replaces the values that turn up in other places too, such
// as a serial number in a path, or a MAC address in the name of a boot option.
func (a aliases) learn(tree map[string]document, info model.Object) func(string) string {
	known := map[string]bool{}
	for _, link := range slices.Sorted(maps.Keys(tree)) {
		eachString(tree[link], "", func(key, text string) string {
			// Words such as "Unknown" identify nothing, and are used for other things.
			if value := strings.TrimSpace(text); identityKeys.MatchString(key) && !strings.Contains(key, "@") &&
				len(value) >= 6 && strings.ContainsAny(value, "123456789") && !uuidPattern.MatchString(value) {
				known[value] = true
			}
			for _, mac := range macPattern.FindAllString(text, -1) {
				if bare := strings.NewReplacer(":", "", "-", "").Replace(mac); strings.Trim(bare, "0") != "" {
					known[strings.ToUpper(bare)], known[strings.ToLower(bare)] = true, true
				}
			}
			return text
		})
	}
	var pairs []string
	for _, secret := range info.Secrets() {
		// A short one would garble the tree, and so give itself away.
		if len(secret) >= 8 {
			pairs = append(pairs, secret, model.Masked)
		}
	}
	// The longest go first, so that one value that holds another goes whole.
	for _, value := range slices.SortedFunc(maps.Keys(known), func(x, y string) int { return cmp.Or(len(y)-len(x), cmp.Compare(x, y)) }) {
		pairs = append(pairs, value, a.name(value))
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string {
		return replacer.Replace(macPattern.ReplaceAllStringFunc(uuidPattern.ReplaceAllStringFunc(text, a.uuid), a.mac))
	}
}
