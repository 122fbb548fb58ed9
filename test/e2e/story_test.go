//go:build qemu

package e2e

import (
	"testing"

	"github.com/ingot-metal/ingot/internal/lab"
)

func TestStoryUEFI(t *testing.T) { must(t, newBench(t, lab.SecureBootHost()).Run(t.Context())) }

func TestStoryBIOS(t *testing.T) { must(t, newBench(t, lab.BIOSHost()).Run(t.Context())) }
