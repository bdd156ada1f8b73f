package secretfile

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
)

// Format is a way to hand credentials to another tool.
type Format string

// The formats.
const (
	Env               Format = "env"
	Dotenv            Format = "dotenv"
	Kubernetes        Format = "k8s"
	AWS               Format = "aws"
	Rclone            Format = "rclone"
	CredentialProcess Format = "credential-process"
	JSON              Format = "json"
)

// Target is the place of one credential: a file, and within it a Secret, profile or remote if the format has several.
type Target struct {
	Path   string
	Format Format
	Owner  Owner
	Layout
}

// Layout is what a user may choose about a Target. All of it is optional.
type Layout struct {
	// Name names the Kubernetes Secret, the AWS profile or the rclone remote. Without it, an entry that is already
	// in the file keeps its name, and a new one is named after the Owner.
	Name string
	// Namespace is the Secret's.
	Namespace string
	// Keys renames variables, or the keys of a Secret. It maps the usual name, such as AWS_ACCESS_KEY_ID, to another.
	Keys map[string]string
	// Endpoint and Region are what the application should use. They win over the file's and the credentials' own.
	Endpoint, Region string
}

// entry is a Target's place in a parsed file.
type entry interface {
	// held returns the credentials that are there.
	held() Credentials
	// with returns the whole file, with these credentials in their place.
	with(Credentials) (string, error)
}

// parse finds the target's entry. No error repeats the file's content.
func (t Target) parse(text string) (entry, error) {
	if err := t.CheckLayout(); err != nil {
		return nil, err
	}
	isByLine := slices.Contains([]Format{Env, Dotenv, AWS, Rclone}, t.Format)
	if isByLine && strings.Contains(text, "\r") && !strings.Contains(text, "\n") {
		return nil, t.refuse("its lines end in a carriage return alone, which its readers take for one line")
	}
	switch t.Format {
	case Env, Dotenv:
		return parseVariableFile(t, text)
	case Kubernetes:
		return parseKubernetesFile(t, text)
	case AWS, Rclone:
		return parseProfileFile(t, text)
	case CredentialProcess, JSON:
		return parseJSONFile(t, text)
	default:
		return nil, iam.Errorf(iam.InvalidInput, "%q is not a format for credentials", t.Format)
	}
}

// CheckLayout refuses a choice that the format has no place for, or that its reader would refuse.
func (t Target) CheckLayout() error {
	hasEntries := t.Format == Kubernetes || t.Format == AWS || t.Format == Rclone
	hasVariables := t.hasVariables()
	switch {
	case t.Name != "" && !hasEntries:
		return iam.Errorf(iam.InvalidInput, "only the formats k8s, aws and rclone have an entry to name")
	case t.Namespace != "" && t.Format != Kubernetes:
		return iam.Errorf(iam.InvalidInput, "only the format k8s has a namespace")
	case len(t.Keys) > 0 && !hasVariables:
		return iam.Errorf(iam.InvalidInput, "only the formats k8s, dotenv and env have keys to rename")
	case t.Endpoint+t.Region != "" && !hasEntries && !hasVariables:
		return iam.Errorf(iam.InvalidInput, "the format %s has no place for an endpoint or a region", t.Format)
	}
	return cmp.Or(t.checkNames(), t.checkKeys(), checkEndpoint(t.Endpoint))
}

func (t Target) hasVariables() bool {
	return t.Format == Kubernetes || t.Format == Env || t.Format == Dotenv
}

func checkEndpoint(endpoint string) error {
	address, err := url.Parse(endpoint)
	isWeb := err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
	if endpoint != "" && (!isWeb || address.User != nil) {
		return iam.Errorf(iam.InvalidInput, "the application's endpoint must be a URL such as https://s3.example.com")
	}
	return nil
}

// Read returns the credentials in the target's entry, or none if it or the file is missing.
// It refuses a file that is not in the format.
func (t Target) Read() (Credentials, error) {
	file, err := readText(t.Path)
	if err != nil {
		return Credentials{}, err
	}
	place, err := t.parse(file.text)
	if err != nil {
		return Credentials{}, err
	}
	return place.held(), nil
}

// EntryName returns the name of the target's Secret, profile or remote as the file has it, or "" if it has none.
func (t Target) EntryName() string {
	file, _ := readText(t.Path) // A file that cannot be read has no entry.
	place, _ := t.parse(file.text)
	switch place := place.(type) {
	case profileFile:
		return place.section.name
	case kubernetesFile:
		return place.secret.Metadata.Name
	default:
		return ""
	}
}

// LeavesOldSecret reports whether the secret that these credentials renew would still stand elsewhere in the file,
// plain or in base64.
func (t Target) LeavesOldSecret(credentials Credentials) bool {
	if credentials.Replaces == "" {
		return false
	}
	merged, held, err := t.mergeWithFile(credentials)
	if err != nil || !held.HasKeyOf(credentials) || held.SecretKey == "" || held.SecretKey == credentials.SecretKey {
		return false
	}
	return strings.Contains(merged, held.SecretKey) || strings.Contains(merged, inBase64(held.SecretKey))
}

func inBase64(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

// Check reports whether the credentials could be put into the file as it is now.
func (t Target) Check(credentials Credentials) error {
	_, _, err := t.mergeWithFile(credentials)
	return err
}

func (t Target) mergeWithFile(credentials Credentials) (merged string, held Credentials, err error) {
	file, err := readText(t.Path)
	if err != nil {
		return "", Credentials{}, err
	}
	return t.merge(file.text, credentials)
}

// Render returns the credentials as a new file would hold them.
func (t Target) Render(credentials Credentials) ([]byte, error) {
	text, _, err := t.merge("", credentials)
	return []byte(text), err
}

// merge returns the text with the credentials in place, and those that were there.
func (t Target) merge(text string, credentials Credentials) (merged string, held Credentials, err error) {
	place, err := t.parse(text)
	if err != nil {
		return "", Credentials{}, err
	}
	held = place.held()
	if merged, err = place.with(t.located(credentials, held)); err != nil || t.Format == JSON {
		return merged, held, err
	}
	// A file can be odd in more ways than an editor foresees, so the result is read back.
	t.Owner.AccessKey = credentials.AccessKey
	if place, err = t.parse(merged); err != nil || place.held().SecretKey != credentials.SecretKey {
		return "", held, t.refuse("they would not read back from it")
	}
	return merged, held, nil
}

// located gives the credentials the endpoint and region to write. One that is empty stays as the file has it.
func (t Target) located(credentials, held Credentials) Credentials {
	const usualRegion = "us-east-1"
	// An address beside no key is a person's, and one beside the renewed key may have been edited by one.
	keeps := held.AccessKey == "" || held.AccessKey == credentials.Replaces
	if keeps && held.Endpoint != "" {
		credentials.Endpoint = ""
	}
	if keeps && held.Region != "" {
		credentials.Region = ""
	}
	credentials.Endpoint = cmp.Or(t.Endpoint, credentials.Endpoint)
	credentials.Region = cmp.Or(t.Region, credentials.Region)
	// These two stand for a client's whole configuration, and most SDKs do not start without a region.
	if (t.Format == Env || t.Format == AWS) && held.Region == "" {
		credentials.Region = cmp.Or(credentials.Region, usualRegion)
	}
	return credentials
}

// refuse returns the error for a file that credentials cannot be added to.
func (t Target) refuse(why string) error {
	return iam.Errorf(iam.InvalidInput, "%s cannot take credentials in the format %s: %s", t.Path, t.Format, why).
		WithHint("It is unchanged. Write to another file, or choose the format that it has.")
}
