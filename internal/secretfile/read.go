package secretfile

import (
	"bytes"
	"slices"

	"github.com/subosito/gotenv"
	"go.yaml.in/yaml/v3"

	"github.com/rcadm/rcadm/internal/textfile"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Read returns the credentials in a Dotenv or Kubernetes file, or none if it is empty. It refuses a file that holds
// anything else as well, which writing credentials to it would lose. No error repeats the file's content.
func Read(format Format, path string) (Credentials, error) {
	const largest = 64 << 10
	text, err := textfile.Read(path, largest)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return Credentials{}, err
	}
	var values map[string]string
	if format == Dotenv {
		values, err = gotenv.StrictParse(bytes.NewReader(text))
	} else {
		var secret kubernetesSecret
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		if err = decoder.Decode(&secret); err == nil && decoder.Decode(&yaml.Node{}) != nil {
			values = secret.StringData
		}
	}
	saved := Credentials{AccessKey: values[accessKeyVariable], SecretKey: values[secretKeyVariable], Endpoint: values[endpointVariable]}
	ours := err == nil && saved.AccessKey != ""
	for name := range values {
		ours = ours && slices.ContainsFunc(saved.Variables(), func(variable Variable) bool { return variable.Name == name })
	}
	if !ours {
		return Credentials{}, iam.Errorf(iam.InvalidInput, "%s holds something other than credentials in the %s format", path, format)
	}
	return saved, nil
}
