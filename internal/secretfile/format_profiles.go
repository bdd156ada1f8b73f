package secretfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rcadm/rcadm/pkg/iam"
)

// profileFile is an INI file with a section for each credential: AWS's credentials file, or rclone's configuration.
type profileFile struct {
	target Target
	// before and after are the sections around the target's.
	before, after []section
	section       section
	ending        string
}

// section is a header, and the lines up to the next one.
type section struct {
	name  string
	lines []string
}

// setting returns what a variable is called in the target's format, or "" if the format has no such setting.
func (t Target) setting(variable string) string {
	if t.Format == AWS {
		return map[string]string{
			accessKeyVariable: "aws_access_key_id", secretKeyVariable: "aws_secret_access_key",
			sessionTokenVariable: "aws_session_token", endpointVariable: "endpoint_url", regionVariable: "region",
		}[variable]
	}
	return map[string]string{
		accessKeyVariable: "access_key_id", secretKeyVariable: "secret_access_key",
		sessionTokenVariable: "session_token", endpointVariable: "endpoint", regionVariable: "region",
	}[variable]
}

func parseProfileFile(target Target, text string) (entry, error) {
	sections, err := splitSections(target, text)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(target.Name, target.Owner.profileName())
	found := -1
	if target.Name == "" && target.Owner.AccessKey != "" {
		found = slices.IndexFunc(sections, func(candidate section) bool {
			return candidate.get(target.setting(accessKeyVariable)) == target.Owner.AccessKey
		})
	}
	if found < 0 {
		found = slices.IndexFunc(sections, func(candidate section) bool { return candidate.name == name })
	}
	file := profileFile{target: target, ending: lineEnding(text)}
	if found < 0 {
		file.addSection(sections, name)
		return file, nil
	}
	file.before, file.after = sections[:found], sections[found+1:]
	file.section = sections[found]
	switch {
	case target.Format == Rclone && file.section.get("type") != "s3":
		return nil, target.refuse("its remote " + file.section.name + " is not of the type s3")
	case target.Format == AWS && file.section.get("role_arn") != "":
		return nil, target.refuse("its profile " + file.section.name + " assumes a role, and would ignore them")
	}
	return file, nil
}

// splitSections returns the sections, after one without a name that has the opening comments.
func splitSections(target Target, text string) ([]section, error) {
	sections, number := []section{{}}, 0
	for line := range strings.Lines(text) {
		number++
		content := strings.TrimSpace(line)
		name, _, isClosed := strings.Cut(content, "]")
		switch {
		case content == "", content[0] == '#', content[0] == ';':
		case content[0] == '[' && isClosed:
			sections = append(sections, section{name: strings.TrimSpace(name[1:])})
		case len(sections) == 1 || !strings.ContainsAny(content, "=:"):
			return nil, target.refuse(fmt.Sprintf("line %d is not a setting of a [section]", number))
		}
		last := &sections[len(sections)-1]
		last.lines = append(last.lines, line)
	}
	return sections, nil
}

func joinSections(sections []section) string {
	var text strings.Builder
	for _, next := range sections {
		text.WriteString(strings.Join(next.lines, ""))
	}
	return text.String()
}

func (f *profileFile) addSection(existing []section, name string) {
	text := joinSections(existing)
	separated := terminated(text, f.ending)
	if text != "" && !strings.HasSuffix(separated, f.ending+f.ending) {
		separated += f.ending
	}
	f.before = append(existing, section{lines: []string{separated[len(text):]}})
	f.section = section{name: name, lines: []string{"[" + name + "]" + f.ending}}
	if f.target.Format == Rclone {
		f.section.set("type", "s3", f.ending)
		f.section.set("provider", "Other", f.ending)
		// Otherwise rclone tries to create the bucket before an upload, which an application's key may not do.
		f.section.set("no_check_bucket", "true", f.ending)
	}
}

// cutSetting splits a line at its first equals sign or colon. The readers of both formats take either.
func cutSetting(line string) (name, value string, isSetting bool) {
	sign := strings.IndexAny(line, "=:")
	if sign < 0 {
		return line, "", false
	}
	return line[:sign], line[sign+1:], true
}

// find returns the index of a setting's line, or -1. A line that is indented further than the first setting
// belongs to a nested block, such as AWS's "s3 =".
func (s section) find(key string) int {
	margin := -1
	for i, line := range s.lines {
		name, _, isSetting := cutSetting(line)
		trimmed := strings.TrimLeft(name, " \t")
		if !isSetting || strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, ";") {
			continue
		}
		indent := len(name) - len(trimmed)
		if margin < 0 {
			margin = indent
		}
		if indent <= margin && key != "" && strings.EqualFold(strings.TrimSpace(name), key) {
			return i
		}
	}
	return -1
}

func (s section) get(key string) string {
	i := s.find(key)
	if i < 0 {
		return ""
	}
	_, value, _ := cutSetting(s.lines[i])
	// A plan keeps a value for each of a file's profiles, and none should keep the whole file in memory.
	return strings.Clone(strings.TrimSpace(value))
}

// set changes, adds or, if the value is empty, removes a setting.
func (s *section) set(key, value, ending string) {
	i := s.find(key)
	switch {
	case i >= 0 && value == "":
		s.lines = slices.Delete(s.lines, i, i+1)
	case i >= 0:
		name, _, _ := cutSetting(s.lines[i])
		s.lines[i] = strings.TrimRight(name, " \t") + " = " + value + ending
	case value != "":
		// The blank lines and comments at the end introduce the next section.
		last := len(s.lines) - 1
		for last > 0 && strings.IndexAny(strings.TrimSpace(s.lines[last])+"#", "#;") == 0 {
			last--
		}
		s.lines[last] = terminated(s.lines[last], ending)
		s.lines = slices.Insert(s.lines, last+1, key+" = "+value+ending)
	}
}

func (f profileFile) held() Credentials { return f.heldIn(f.section) }

func (f profileFile) heldIn(place section) Credentials {
	return credentialsFrom(func(variable string) string { return place.get(f.target.setting(variable)) })
}

func (f profileFile) with(credentials Credentials) (string, error) {
	sections := slices.Concat(f.before, []section{f.section}, f.after)
	held := f.held()
	isRenewal := held.AccessKey != "" && held.AccessKey == credentials.Replaces
	for i, place := range sections {
		var err error
		switch other := f.heldIn(place); {
		case i == len(f.before):
			sections[i], err = f.changed(place, credentials.changes())
		case isRenewal && other.isCopyOf(held):
			sections[i], err = f.changed(place, credentials.signInVariables())
		}
		if err != nil {
			return "", err
		}
	}
	return joinSections(sections), nil
}

func (f profileFile) changed(place section, changes []Variable) (section, error) {
	place.lines = slices.Clone(place.lines)
	// The AWS CLI prefers this older name for a session's token, and would send a stale one with the new key.
	place.set("aws_security_token", "", f.ending)
	for _, change := range changes {
		key := f.target.setting(change.Name)
		if key == "" {
			continue
		}
		if !isPlainSetting(change.Value) {
			return section{}, iam.Errorf(iam.InvalidInput,
				"%s has outer spaces or quotes, or a sequence that readers of the format %s take for syntax",
				key, f.target.Format).WithHint("Use another format, or a generated secret.")
		}
		place.set(key, change.Value, f.ending)
	}
	return place, nil
}

// isPlainSetting reports whether all readers take a value as it stands. INI has no quoting that they agree on.
func isPlainSetting(value string) bool {
	isSyntax := func(sequence string) bool { return strings.Contains(" "+value, sequence) }
	return strings.Trim(strings.TrimSpace(value), "\"'`") == value && !strings.ContainsFunc(value, unicode.IsControl) &&
		!slices.ContainsFunc([]string{" #", " ;", "%("}, isSyntax)
}
