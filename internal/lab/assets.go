package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
)

// Assets are the files that labs only read, so several can share them.
type Assets struct {
	// BinDir holds static builds of ingot and ingot-agent.
	BinDir string
	// Dir holds the ramdisk and the tenant's images.
	Dir string
}

// Ingot is the path of the program under test.
func (a Assets) Ingot() string { return filepath.Join(a.BinDir, "ingot") }

// TenantImage is the path of the tenant's image in that format.
func (a Assets) TenantImage(format tenant.Format) string {
	return filepath.Join(a.Dir, format.FileName())
}

// Build fills Dir. It must come before Isolate, since it may download a kernel.
func (a Assets) Build(ctx context.Context, progress io.Writer) error {
	if err := os.MkdirAll(a.Dir, 0o755); err != nil {
		return err
	}
	options := ramdisk.Options{AgentPath: filepath.Join(a.BinDir, "ingot-agent"), OutDir: a.Dir, Progress: progress}
	if _, err := ramdisk.Build(ctx, options); err != nil {
		return fmt.Errorf("building the ramdisk: %w", err)
	}
	fmt.Fprintln(progress, "Building the tenant's image")
	if err := tenant.Build(ctx, options, a.Dir); err != nil {
		return fmt.Errorf("building the tenant's image: %w", err)
	}
	return nil
}

// BuildARM adds what an arm64 machine boots. BinDir must hold ingot-agent-arm64.
func (a Assets) BuildARM(ctx context.Context, progress io.Writer) error {
	options := ramdisk.Options{Arch: "arm64", AgentPath: filepath.Join(a.BinDir, "ingot-agent-arm64"), OutDir: filepath.Join(a.Dir, "arm64"), Progress: progress}
	if _, err := ramdisk.Build(ctx, options); err != nil {
		return fmt.Errorf("building the arm64 ramdisk: %w", err)
	}
	return nil
}
