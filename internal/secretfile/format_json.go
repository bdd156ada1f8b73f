package secretfile

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/rcadm/rcadm/pkg/iam"
)

// jsonFile is a command's JSON result, or what a credential process prints.
type jsonFile struct {
	format      Format
	credentials Credentials
	// isApplications is true of a file that rcadm did not make, where only the credentials themselves are its own.
	isApplications bool
	// hasProcessNames is true if it spells them as processOutput does.
	hasProcessNames bool
	// foreign holds the members that rcadm did not write.
	foreign map[string]json.RawMessage
	ending  string
}

type processOutput struct {
	Version         int
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string     `json:",omitempty"`
	Expiration      *time.Time `json:",omitempty"`
}

const (
	credentialMembers = "AccessKeyId SecretAccessKey SessionToken Expiration accessKey secretKey sessionToken expiration"
	// resultMembers are the others in the result of a command that makes credentials.
	resultMembers = "name description parentUser status impliedPolicy policy policies groups created changed " +
		"replaces workingKeys earlierKeys"
)

func parseJSONFile(target Target, text string) (entry, error) {
	file := jsonFile{format: target.Format, ending: lineEnding(text)}
	if strings.TrimSpace(text) == "" {
		return file, nil
	}
	if json.Unmarshal([]byte(text), &file.foreign) != nil {
		return nil, target.refuse("it is not a JSON object")
	}
	member := func(name string) (value string) {
		_ = json.Unmarshal(file.foreign[name], &value) // One that is missing, or no string, counts as empty.
		return value
	}
	file.credentials = Credentials{
		AccessKey:    cmp.Or(member("accessKey"), member("AccessKeyId")),
		SecretKey:    cmp.Or(member("secretKey"), member("SecretAccessKey")),
		SessionToken: cmp.Or(member("sessionToken"), member("SessionToken")),
	}
	// A user's access key is its name.
	awaitsKey := file.foreign["accessKey"] != nil || file.foreign["AccessKeyId"] != nil
	if !awaitsKey && (file.foreign["created"] != nil || file.foreign["secretKey"] != nil) {
		file.credentials.AccessKey = member("name")
	}
	if !awaitsKey && file.credentials.AccessKey == "" && len(file.foreign) > 0 {
		return nil, target.refuse("it is a JSON document about something else")
	}
	file.hasProcessNames = file.foreign["AccessKeyId"] != nil
	file.dropOwnMembers()
	return file, nil
}

// dropOwnMembers leaves the foreign ones. An application's file may well have a "name" or a "policy" of its own, so
// those count only beside what marks the result for a key or a user.
func (f *jsonFile) dropOwnMembers() {
	has := func(name string) bool { return f.foreign[name] != nil }
	isResult := has("impliedPolicy") || has("workingKeys") || has("created") && has("changed")
	own := strings.Fields(credentialMembers)
	if isResult {
		own = append(own, strings.Fields(resultMembers)...)
	} else if f.hasProcessNames && string(f.foreign["Version"]) == "1" {
		own = append(own, "Version")
	}
	for _, name := range own {
		if !strings.EqualFold(name, "expiration") || isDateOrBlank(f.foreign[name]) {
			delete(f.foreign, name)
		}
	}
	f.isApplications = !isResult && len(f.foreign) > 0
}

// isDateOrBlank tells a credential's expiration from an application's own, such as 3600 or "30d".
func isDateOrBlank(value json.RawMessage) bool {
	return regexp.MustCompile(`^(null$|""$|"\d{4}-)`).Match(value)
}

func (f jsonFile) held() Credentials { return f.credentials }

func (f jsonFile) with(c Credentials) (string, error) {
	document, err := []byte(c.Result), error(nil)
	switch {
	case f.format == CredentialProcess, f.isApplications && f.hasProcessNames:
		document, err = json.Marshal(processOutput{1, c.AccessKey, c.SecretKey, c.SessionToken, c.Expiration})
	case c.Result == "", f.isApplications:
		bare := Credentials{
			AccessKey: c.AccessKey, SecretKey: c.SecretKey, SessionToken: c.SessionToken, Expiration: c.Expiration,
		}
		document, err = json.MarshalIndent(bare, "", "  ")
	}
	if err == nil && len(f.foreign) > 0 && len(document) > 0 {
		document, err = f.withForeignMembers(document)
	}
	return strings.ReplaceAll(string(document)+"\n", "\n", f.ending), err
}

func (f jsonFile) withForeignMembers(document []byte) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(document, &members); err != nil {
		return nil, err
	}
	if f.format == CredentialProcess && f.foreign["Version"] != nil {
		return nil, iam.Errorf(iam.InvalidInput, `the file has a "Version" of its own, which that format would replace`)
	}
	maps.Copy(members, f.foreign)
	return json.MarshalIndent(members, "", "  ")
}
