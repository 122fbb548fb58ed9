package firstboot

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot-metal/ingot/internal/model"
)

// MaxUserData is the most user data, in bytes.
const MaxUserData = 256 << 10

const cloudConfig = "#cloud-config"

// openings are what cloud-init, Ignition and Cloudbase-Init know user data by.
// cloud-init passes over any other, and the machine comes up without it.
var openings = []string{
	cloudConfig, "#!", "#include", "#cloud-boothook", "#part-handler", "## template:", "content-type:", "mime-version:", "from ",
	"{", "#ps1", "rem cmd", "<powershell>", "<script>",
}

var lineNumber = regexp.MustCompile(`line \d+`)

func (s *Settings) readUserData(value json.RawMessage) error {
	if json.Unmarshal(value, &s.UserData) != nil {
		return errors.New("it must be a text")
	}
	if s.UserData == model.Masked {
		return nil
	}
	// A script with carriage returns does not run.
	s.UserData = strings.ReplaceAll(strings.TrimLeft(s.UserData, "\ufeff \t\r\n"), "\r\n", "\n")
	if len(s.UserData) > MaxUserData {
		return fmt.Errorf("it is larger than %d KiB", MaxUserData>>10)
	}
	firstLine, _, _ := strings.Cut(s.UserData, "\n")
	firstLine = strings.ToLower(strings.TrimSpace(firstLine))
	if !slices.ContainsFunc(openings, func(opening string) bool { return strings.HasPrefix(firstLine, opening) }) {
		return errors.New("cloud-init would ignore it, since it does not start with a line such as #cloud-config or #!/bin/sh. " +
			"Data for another program can go in the config drive's user_data")
	}
	if firstLine == cloudConfig {
		return checkYAML(s.UserData)
	}
	return nil
}

// checkYAML keeps only the place from the library's message, which can quote a password.
func checkYAML(text string) error {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return fmt.Errorf("its YAML is not valid%s", strings.Replace(lineNumber.FindString(err.Error()), "line", " near line", 1))
	}
	if len(document.Content) > 0 && document.Content[0].Kind != yaml.MappingNode && document.Content[0].Tag != "!!null" {
		return errors.New("its YAML must be a mapping, with lines such as packages: [curl]")
	}
	return nil
}

var userSetting = regexp.MustCompile(`(?m)^(users?|system_info)\s*:`)

// NamesUsers reports whether the user data may replace the image's own user.
func (s Settings) NamesUsers() bool {
	return strings.HasPrefix(s.UserData, "{") || userSetting.MatchString(s.UserData)
}
