package secretfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/iam"
)

// variableFile is a dotenv file, or a shell script that exports variables.
type variableFile struct {
	target     Target
	statements []statement
	ending     string
}

// statement is one line, or several if a quoted value spans them. Its three parts add up to its text.
type statement struct {
	// name is the variable that it assigns, if any.
	name                string
	before, word, after string
}

func (s statement) text() string { return s.before + s.word + s.after }

// unsets returns the variables that the statement unsets.
func (s statement) unsets() []string {
	words := strings.Fields(s.text())
	if len(words) == 0 || words[0] != "unset" {
		return nil
	}
	return words[1:]
}

func parseVariableFile(target Target, text string) (entry, error) {
	file := variableFile{target: target, ending: lineEnding(text)}
	assigns, firstOther, lineNumber := false, 0, 1
	for text != "" {
		next, closed := scanStatement(text, target.Format == Env)
		line := strings.TrimSpace(next.text())
		isOther := next.name == "" && line != "" && line[0] != '#' && next.unsets() == nil
		// A bare name makes Docker pass that variable on.
		if !closed || isOther && target.Format == Dotenv && !isVariableName(line) {
			return nil, target.refuse(fmt.Sprintf("line %d is not NAME=VALUE", lineNumber))
		}
		if isOther && firstOther == 0 {
			firstOther = lineNumber
		}
		assigns = assigns || next.name != ""
		file.statements = append(file.statements, next)
		lineNumber += strings.Count(next.text(), "\n")
		text = text[len(next.text()):]
	}
	if firstOther > 0 && !assigns {
		return nil, target.refuse(fmt.Sprintf("it sets no variable, and line %d is something else", firstOther))
	}
	return file, nil
}

// scanStatement returns the statement that text starts with, and whether its quotes are closed.
func scanStatement(text string, isShell bool) (next statement, closed bool) {
	line := firstLine(text)
	left, right, isAssignment := strings.Cut(line, "=")
	name := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(left, " \t"), "export "), " \t")
	if !isShell {
		name = strings.TrimSpace(name)
	}
	// An empty value stands right after the sign, since a shell would run one that is put after a space.
	if !isShell && bareValue(right) != "" {
		right = strings.TrimLeft(right, " \t")
	}
	if !isAssignment || !consistsOf(name, letters+digits+"_.-") {
		return statement{before: line}, true
	}
	start := len(line) - len(right)
	length, closed := wordLength(text[start:], isShell)
	end := start + length
	return statement{name: name, before: text[:start], word: text[start:end], after: firstLine(text[end:])}, closed
}

func firstLine(text string) string {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}

// bareValue returns the rest of a dotenv line without its comment and its final spaces.
func bareValue(rest string) string {
	value, _, _ := strings.Cut(strings.ReplaceAll(rest, "\t", " "), " #")
	return rest[:len(strings.TrimRight(value, " \r\n"))]
}

// wordLength returns the length of the value that text starts with, and whether its quotes are closed.
func wordLength(text string, isShell bool) (length int, closed bool) {
	if !isShell && !strings.HasPrefix(text, `"`) && !strings.HasPrefix(text, "'") {
		return len(bareValue(firstLine(text))), true
	}
	var quote byte
	for ; length < len(text); length++ {
		character := text[length]
		switch {
		case character == '\\' && quote != '\'' && length+1 < len(text):
			length++
		case quote != 0 && character == quote:
			quote = 0
		case quote != 0:
		case character == '\'' || character == '"':
			quote = character
		case strings.IndexByte(" \t\r\n;", character) >= 0:
			return length, true
		}
	}
	return length, quote == 0
}

// unquote returns the value that a word spells.
func unquote(word string) string {
	var value strings.Builder
	var quote rune
	escaped := false
	for _, character := range word {
		switch {
		case escaped:
			escaped = false
			value.WriteRune(character)
		case character == '\\' && quote != '\'':
			escaped = true
		case character == quote:
			quote = 0
		case quote == 0 && (character == '\'' || character == '"'):
			quote = character
		default:
			value.WriteRune(character)
		}
	}
	return value.String()
}

func (f variableFile) value(name string) string {
	for _, assignment := range slices.Backward(f.statements) {
		if assignment.name == name {
			return unquote(assignment.word)
		}
	}
	return ""
}

func (f variableFile) hasValue(value string) bool {
	return slices.ContainsFunc(f.statements, func(next statement) bool { return unquote(next.word) == value })
}

func (f variableFile) held() Credentials { return f.target.heldAmong(f.value) }

func (f variableFile) with(credentials Credentials) (string, error) {
	// Only the last counts as held, so another, as in a script's other branch, would be overwritten without a copy.
	if secret := f.target.key(secretKeyVariable); f.countValues(secret) > 1 {
		return "", f.target.refuse("it gives " + secret + " several values, and one would be lost")
	}
	changes, err := f.target.changesAmong(f.value, credentials)
	if err != nil {
		return "", err
	}
	f.statements = slices.Clone(f.statements)
	var stale []string
	for _, change := range changes {
		name := change.Name
		if err := f.checkValue(name, change.Value); err != nil {
			return "", err
		}
		if change.Value == "" {
			f.remove(name)
			stale = append(stale, name)
		} else {
			f.set(name, change.Value)
		}
	}
	if f.target.Format == Env {
		for _, name := range stale {
			f.unset(name)
		}
		if !f.target.isBesideUsualKey(f.value) {
			f.unset(Overriding()...)
		}
	}
	var text strings.Builder
	for _, next := range f.statements {
		text.WriteString(next.text())
	}
	return text.String(), nil
}

// countValues returns how many different values the file gives a variable, apart from the empty one.
func (f variableFile) countValues(name string) int {
	values := map[string]bool{}
	for _, next := range f.statements {
		if next.name == name {
			values[unquote(next.word)] = true
		}
	}
	delete(values, "")
	return len(values)
}

func (f variableFile) checkValue(name, value string) error {
	if f.target.Format == Dotenv && strings.ContainsAny(value, "'\\\r\n") {
		return iam.Errorf(iam.InvalidInput,
			"%s holds a quote, backslash or line break, which dotenv readers disagree on", name).
			WithHint("Use another format, or a generated secret.")
	}
	isComputed := func(next statement) bool {
		runsCommand := strings.Contains(next.word, "$(") || strings.Contains(next.word, "`")
		return next.name == name && runsCommand && !strings.HasPrefix(next.word, "'")
	}
	if slices.ContainsFunc(f.statements, isComputed) {
		return f.target.refuse("it gets " + name + " from a command")
	}
	return nil
}

// set gives every assignment of a variable the value, or adds one. A value stays bare where it can,
// since docker --env-file and GITHUB_ENV keep quotes as part of it.
func (f *variableFile) set(name, value string) {
	f.statements = slices.DeleteFunc(f.statements, func(next statement) bool {
		return slices.Equal(next.unsets(), []string{name})
	})
	found := false
	for i, next := range f.statements {
		if next.name != name {
			continue
		}
		found = true
		f.statements[i].word = shell.Quote(value)
		if strings.HasPrefix(next.after, "#") {
			f.statements[i].after = " " + next.after
		}
	}
	if found {
		return
	}
	before := name + "="
	if f.target.Format == Env {
		before = "export " + before
	}
	f.add(statement{name: name, before: before, word: shell.Quote(value)})
}

// remove drops a variable's assignments. One that shares its line with something else is emptied instead.
func (f *variableFile) remove(name string) {
	f.statements = slices.DeleteFunc(f.statements, func(next statement) bool {
		return next.name == name && strings.TrimSpace(next.after) == ""
	})
	for i := range f.statements {
		if f.statements[i].name == name {
			f.statements[i].word = ""
		}
	}
}

// unset adds a line that unsets those of the variables that the file does not speak of. What an earlier session
// left in the shell would spoil these credentials.
func (f *variableFile) unset(names ...string) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(f.statements, func(next statement) bool {
			return next.name == name || slices.Contains(next.unsets(), name)
		})
	})
	if len(names) > 0 {
		f.add(statement{before: "unset " + strings.Join(names, " ")})
	}
}

func (f *variableFile) add(line statement) {
	if last := len(f.statements) - 1; last >= 0 && !strings.HasSuffix(f.statements[last].text(), "\n") {
		f.statements[last].after += f.ending
	}
	line.after = f.ending
	f.statements = append(f.statements, line)
}
