package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/internal/timespec"
)

// parsedFlag is a flag whose value is checked as the command line is read, and is never empty:
// an unset variable in a script must not fall back to a default that grants more.
type parsedFlag struct {
	kind  string
	parse func(text string) error
}

func (f parsedFlag) String() string { return "" }
func (f parsedFlag) Type() string   { return f.kind }

func (f parsedFlag) Set(text string) error {
	if text == "" {
		return errEmptyFlag()
	}
	return f.parse(text)
}

func errEmptyFlag() error {
	return errors.New("it is empty; if it comes from a variable, check that the variable is set")
}

// textFlag declares a flag that may be left out but not left empty.
func textFlag(flags *pflag.FlagSet, target *string, name, usage string) {
	flags.Var(parsedFlag{"string", func(text string) error {
		*target = text
		return nil
	}}, name, usage)
}

// namesFlag declares a flag that takes comma lists and may repeat.
func namesFlag(flags *pflag.FlagSet, target *[]string, name, usage string) {
	flags.Var(parsedFlag{"names", func(text string) error {
		*target = append(*target, splitNames([]string{text})...)
		return nil
	}}, name, usage)
}

// splitNames reads arguments that may be comma lists. An empty name stays, for the client to refuse.
func splitNames(lists []string) []string {
	var names []string
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// durationFlag declares a flag that takes 90m, 12h, 30d, 2w or seconds. The target holds its default.
func durationFlag(flags *pflag.FlagSet, target *time.Duration, name, usage string) {
	flags.Var(parsedFlag{"duration", func(text string) (err error) {
		*target, err = timespec.ParseDuration(text)
		return err
	}}, name, usage)
}

// expiryFlag declares --expiry. The target stays nil if it is left out.
func expiryFlag(flags *pflag.FlagSet, target **timespec.Expiry) {
	flags.Var(parsedFlag{"when", func(text string) error {
		expiry, err := timespec.ParseExpiry(text)
		*target = &expiry
		return err
	}}, "expiry", "when the key ends: a duration (30d), a date, an RFC 3339 time or never")
}

// inPlainWords rewords cobra's complaints about missing and clashing flags, which have no type and leave out the dashes.
func inPlainWords(err error) error {
	for _, form := range []struct{ pattern, wording, conjunction string }{
		{`^required flag\(s\) (.+) not set$`, "this command needs %s", "and"},
		{`^at least one of the flags in the group \[(.+)\] is required$`, "this command needs %s", "or"},
		{`none of the others can be; \[(.+)\] were all set$`, "%s cannot go together", "and"},
	} {
		if match := regexp.MustCompile(form.pattern).FindStringSubmatch(err.Error()); match != nil {
			names := strings.FieldsFunc(match[1], func(r rune) bool { return strings.ContainsRune(`", `, r) })
			return fmt.Errorf(form.wording, "--"+strings.Join(names, " "+form.conjunction+" --"))
		}
	}
	return err
}

// alsoSpelled makes the flag called name answer to a second name.
func alsoSpelled(flags *pflag.FlagSet, name, second string) {
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, given string) pflag.NormalizedName {
		if given == second {
			given = name
		}
		return pflag.NormalizedName(given)
	})
}
