package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/client/wire"
)

func (a *app) imageAdd() *cobra.Command {
	var image wire.NewImage
	command := a.command("add NAME SOURCE", "Check a disk image and keep it, from a file, a URL, or - for standard input",
		`ingot image add debian13 ./debian-13-generic-amd64.qcow2
ingot image add debian13 https://images.example.org/debian.qcow2 --checksum https://images.example.org/SHA512SUMS`,
		func(ctx context.Context, s *session, args []string) error {
			if s.command.Flags().Changed("checksum") && image.Checksum == "" {
				return usagef("--checksum is empty")
			}
			image.Name = args[0]
			added, err := s.addImage(ctx, image, args[1])
			if err != nil {
				return err
			}
			return s.reportImage(added)
		})
	flags := command.Flags()
	flags.StringVar(&image.Checksum, "checksum", "", "refuse a file that lacks this SHA-256 or SHA-512 `SUM`; with a URL, it may be that of a checksum file")
	flags.StringVar(&image.Description, "description", "", "the `TEXT` that describes it")
	flags.StringVar(&image.Owner, "owner", "", "the `PROJECT` that owns it")
	flags.BoolVar(&image.Public, "public", false, "let every project use it")
	return command
}

func (s *session) addImage(ctx context.Context, image wire.NewImage, source string) (*client.Image, error) {
	if strings.Contains(source, "://") {
		image.URL = source
		return s.api.AddImage(ctx, image)
	}
	if source == "-" {
		return s.api.UploadImage(ctx, image, s.command.InOrStdin(), -1)
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder", source)
	case info.Mode().IsRegular():
		return s.api.UploadImage(ctx, image, file, info.Size())
	}
	return s.api.UploadImage(ctx, image, file, -1)
}

func (s *session) reportImage(image *client.Image) error {
	for _, warning := range image.Warnings {
		s.note("%s: warning: %s", image.Name, warning)
	}
	if s.format != formatTable {
		return s.emit(image.Raw)
	}
	boots := ""
	if len(image.Boots) > 0 {
		boots = "; boots under " + strings.Join(image.Boots, ", ")
	}
	s.line("%s: added; %s, %d MiB%s", image.Name, image.Format, (image.Size+1<<20-1)>>20, boots)
	return nil
}
