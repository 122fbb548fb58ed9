package boot

import (
	"os"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// MediumToken returns the token that came with the boot medium, or "".
func MediumToken() string {
	text, _ := os.ReadFile(proto.TokenFile)
	_, token, _ := strings.Cut(string(text), proto.TokenFileStart)
	return strings.TrimSpace(token)
}
