package bmctls

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A suite is one that Go has for TLS 1.2 and older. Its words are the keywords
// of OpenSSL's that select it.
type suite struct {
	id    uint16
	name  string
	words string
}

const (
	ecdheECDSA = "ECDHE EECDH ECDH kECDHE kEECDH aECDSA ECDSA "
	ecdheRSA   = "ECDHE EECDH ECDH kECDHE kEECDH aRSA "
	plainRSA   = "RSA kRSA aRSA "

	gcm128 = "AES AES128 AESGCM TLSv1.2"
	gcm256 = "AES AES256 AESGCM TLSv1.2"
	chacha = "CHACHA20 TLSv1.2"
	cbc128 = "AES AES128 CBC "
	cbc256 = "AES AES256 CBC "
)

var suites = []suite{
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256", ecdheECDSA + gcm128},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384", ecdheECDSA + gcm256},
	{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305", ecdheECDSA + chacha},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256, "ECDHE-ECDSA-AES128-SHA256", ecdheECDSA + cbc128 + "SHA256 TLSv1.2"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, "ECDHE-ECDSA-AES128-SHA", ecdheECDSA + cbc128 + "SHA SHA1 TLSv1 TLSv1.0"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, "ECDHE-ECDSA-AES256-SHA", ecdheECDSA + cbc256 + "SHA SHA1 TLSv1 TLSv1.0"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256", ecdheRSA + gcm128},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384", ecdheRSA + gcm256},
	{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305", ecdheRSA + chacha},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256, "ECDHE-RSA-AES128-SHA256", ecdheRSA + cbc128 + "SHA256 TLSv1.2"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, "ECDHE-RSA-AES128-SHA", ecdheRSA + cbc128 + "SHA SHA1 TLSv1 TLSv1.0"},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, "ECDHE-RSA-AES256-SHA", ecdheRSA + cbc256 + "SHA SHA1 TLSv1 TLSv1.0"},
	{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, "AES128-GCM-SHA256", plainRSA + gcm128},
	{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, "AES256-GCM-SHA384", plainRSA + gcm256},
	{tls.TLS_RSA_WITH_AES_128_CBC_SHA256, "AES128-SHA256", plainRSA + cbc128 + "SHA256 TLSv1.2"},
	{tls.TLS_RSA_WITH_AES_128_CBC_SHA, "AES128-SHA", plainRSA + cbc128 + "SHA SHA1 SSLv3"},
	{tls.TLS_RSA_WITH_AES_256_CBC_SHA, "AES256-SHA", plainRSA + cbc256 + "SHA SHA1 SSLv3"},
}

// The keywords that select every suite above, and those that select none.
var (
	everything = []string{"ALL", "DEFAULT", "HIGH"}
	nothing    = strings.Fields(`MEDIUM LOW EXP EXPORT NULL aNULL eNULL COMPLEMENTOFALL COMPLEMENTOFDEFAULT SSLv2
		DH DHE EDH kDHE kEDH ADH AECDH aDH aECDH kECDH DSS aDSS PSK aPSK kPSK RSAPSK kRSAPSK kDHEPSK kECDHEPSK SRP KRB5 GOST kGOST aGOST
		DES 3DES RC2 RC4 IDEA SEED ARIA ARIAGCM CAMELLIA CAMELLIA128 CAMELLIA256 AESCCM AESCCM8 MD5 SHA384`)
)

// ParseCiphers reads a list in OpenSSL's syntax. An empty one gives nil, for
// Go's own choice. Unlike OpenSSL it refuses a keyword that it does not know,
// since a misspelt exclusion would exclude nothing.
func ParseCiphers(list string) ([]uint16, error) {
	if list == "" {
		return nil, nil
	}
	if len(list) > maxSettingBytes {
		return nil, fmt.Errorf("is longer than %d bytes", maxSettingBytes)
	}
	chosen, banned := map[uint16]bool{}, map[uint16]bool{}
	for _, item := range strings.FieldsFunc(strings.ReplaceAll(list, "@", ":@"), func(r rune) bool { return strings.ContainsRune(":, ", r) }) {
		// The first only sorts, and Go has an order of its own.
		if slices.Contains([]string{"@STRENGTH", "@SECLEVEL=0", "@SECLEVEL=1", "@SECLEVEL=2"}, item) {
			continue
		}
		selected, err := selectSuites(strings.TrimLeft(item, "!-+"))
		if err != nil {
			return nil, err
		}
		for _, s := range selected {
			switch item[0] {
			case '!':
				banned[s.id] = true
			case '-':
				chosen[s.id] = false
			case '+': // It only sorts.
			default:
				chosen[s.id] = true
			}
		}
	}
	var ids []uint16
	for _, s := range suites {
		if chosen[s.id] && !banned[s.id] {
			ids = append(ids, s.id)
		}
	}
	if ids == nil {
		return nil, errors.New("selects no cipher that Ingot has: it has AES and ChaCha20, with ECDHE or RSA")
	}
	return ids, nil
}

// selectSuites returns those that match every word of an item such as ECDHE+AESGCM.
func selectSuites(item string) ([]suite, error) {
	selected := slices.Clone(suites)
	for word := range strings.SplitSeq(item, "+") {
		matches := func(s suite) bool {
			return word == s.name || word == tls.CipherSuiteName(s.id) || slices.Contains(everything, word) || slices.Contains(strings.Fields(s.words), word)
		}
		// A list may name suites that only OpenSSL has.
		isName := strings.Contains(word, "-") || strings.HasPrefix(word, "TLS_")
		if !isName && !slices.Contains(nothing, word) && !slices.ContainsFunc(suites, matches) {
			return nil, fmt.Errorf("has the keyword %q, which Ingot does not know", word)
		}
		selected = slices.DeleteFunc(selected, func(s suite) bool { return !matches(s) })
	}
	return selected, nil
}
