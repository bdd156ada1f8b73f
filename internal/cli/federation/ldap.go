package federation

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// LDAPCommand returns "rcadm ldap".
func LDAPCommand(env *kit.Env) *cobra.Command {
	return kit.Noun("ldap", "Take MinIO's users and groups from an LDAP directory",
		ldapSetCommand(env), ldapInfoCommand(env), ldapRemoveCommand(env))
}

type ldapSetOptions struct {
	directory    iam.LDAPSetting
	setting      client.SettingOptions
	passwordFile string
}

func ldapSetCommand(env *kit.Env) *cobra.Command {
	var options ldapSetOptions
	command := &cobra.Command{
		Use:   "set HOST:PORT --bind-dn DN --user-base DN --user-filter FILTER",
		Short: "Set the directory, which MinIO tries before it saves it",
		Long: `Set the directory, which MinIO tries before it saves it. The whole setting is replaced.
The account's password comes from --bind-password-file, else a terminal is asked.

While MinIO has a directory, its local users and their keys have no rights.`,
		Example: `  rcadm ldap set ldap.example.com:636 --restart \
    --bind-dn cn=minio,dc=example,dc=org --bind-password-file bind.txt \
    --user-base ou=people,dc=example,dc=org --user-filter '(uid=%s)' \
    --group-base ou=groups,dc=example,dc=org --group-filter '(member=%d)'`,
		Args: kit.Takes(1, 1),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.directory.Address = args[0]
			return setDirectory(ctx, env, admin, options)
		}),
	}
	flags, directory := command.Flags(), &options.directory
	kit.TextFlag(flags, &directory.BindDN, "bind-dn", "the `DN` of the account that searches the directory")
	kit.TextFlag(flags, &options.passwordFile, "bind-password-file", "read its password from this `FILE`; - is stdin")
	basesFlag(flags, &directory.UserBases, "user-base", "search for users under this `DN`; may repeat")
	kit.TextFlag(flags, &directory.UserFilter, "user-filter", "the `FILTER` that finds a user; %s is the login")
	kit.NamesFlag(flags, &directory.UserAttributes, "user-attribute", "the `ATTRIBUTES` to put in a session's token")
	basesFlag(flags, &directory.GroupBases, "group-base", "search for groups under this `DN`; may repeat")
	kit.TextFlag(flags, &directory.GroupFilter, "group-filter",
		"the `FILTER` that finds a user's groups; %d is the DN and %s the login")
	kit.TextFlag(flags, (*string)(&directory.Transport), "transport",
		"the `KIND` of connection: tls, starttls or plain (default tls)")
	flags.BoolVar(&directory.SkipVerify, "skip-verify", false, "let MinIO accept any certificate from the directory")
	kit.TextFlag(flags, &directory.SRVRecord, "srv-record",
		"find the address by the DNS record of this `SERVICE`: ldap, ldaps, or on for a whole name")
	restartFlag(flags, &options.setting)
	kit.Require(command, "bind-dn", "user-base", "user-filter")
	return command
}

// basesFlag declares a flag that repeats. It takes no comma list, since a DN has commas.
func basesFlag(flags *pflag.FlagSet, bases *[]string, name, usage string) {
	flags.Var(kit.ParsedFlag{Kind: "string", Repeats: true, Parse: func(dn string) error {
		*bases = append(*bases, dn)
		return nil
	}}, name, usage)
}

func setDirectory(ctx context.Context, env *kit.Env, admin *client.Client, options ldapSetOptions) (err error) {
	options.directory.BindPassword, err = env.Input.Password(options.directory.BindDN, options.passwordFile,
		"--bind-password-file")
	if err != nil {
		return err
	}
	change, err := admin.SetDirectory(ctx, options.directory, options.setting)
	if err != nil {
		return err
	}
	if change.SupersededUsers > 0 {
		env.UI.Warn("while the directory is in force, MinIO ignores the policies of its %s",
			phrase.Count(change.SupersededUsers, "local user"))
	}
	if options.directory.FindsGroupsByLogin() {
		env.UI.Warn("%s", iam.OtherSpellingsShedGroups)
	}
	return env.UI.Print(ctx, change, func() {
		env.UI.Done(change.Changed, "The directory is %s.", change.Address)
		reportRestart(ctx, env.UI, admin, change.SettingChange)
	})
}

func ldapInfoCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "info",
		Short:   "Show the directory that is in force",
		Example: "  rcadm ldap info",
		Args:    kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			directory, err := admin.Directory(ctx)
			if err != nil {
				return err
			}
			return env.UI.Print(ctx, directory, func() { env.UI.Fields(directoryFields(directory)...) })
		}),
	}
}

func directoryFields(directory client.Directory) []ui.Field {
	transport := ui.Text(string(directory.Transport))
	if directory.SkipVerify {
		transport.Text += ", with any certificate"
	}
	if directory.SkipVerify || directory.Transport == iam.LDAPPlain {
		transport.Tone = ui.Caution
	}
	return []ui.Field{
		{Label: "Address", Value: ui.Text(directory.Address)},
		{Label: "SRV record", Value: ui.Text(directory.SRVRecord)},
		{Label: "Transport", Value: transport},
		{Label: "Bind DN", Value: ui.Text(directory.BindDN)},
		{Label: "User bases", Value: ui.Text(strings.Join(directory.UserBases, "; ")), Wrap: true},
		{Label: "User filter", Value: ui.Text(directory.UserFilter)},
		{Label: "User attributes", Value: ui.Names(directory.UserAttributes), Wrap: true},
		{Label: "Group bases", Value: ui.Text(strings.Join(directory.GroupBases, "; ")), Wrap: true},
		{Label: "Group filter", Value: ui.Text(directory.GroupFilter)},
		setByField(directory.Fixed),
	}
}

func ldapRemoveCommand(env *kit.Env) *cobra.Command {
	var options client.SettingOptions
	command := &cobra.Command{
		Use:   "remove",
		Short: "Remove the directory, and give local users their rights back",
		Long: `Remove the directory, and give local users their rights back. The sessions that MinIO lists for the
directory's users end. Their keys and other sessions go on working, unless you detach their policies first.

The exit code is 6 if a person's keys or sessions would escape the Deny of a group.`,
		Example: "  rcadm ldap remove --restart",
		Args:    kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			change, err := admin.RemoveDirectory(ctx, options)
			if err != nil {
				return err
			}
			if change.Changed {
				warnOfRemainingKeys(env.UI, change.RemainingKeys)
				reportEndedSessions(env.UI, change)
			}
			return env.UI.Print(ctx, change, func() {
				describeRemoval(ctx, env.UI, admin, "LDAP directory", change.SettingChange)
			})
		}),
	}
	restartFlag(command.Flags(), &options)
	return command
}

func warnOfRemainingKeys(out *ui.Printer, accessKeys []string) {
	if len(accessKeys) > 0 {
		out.Warn("%s of the directory's users can go on working; to stop that, run: %s",
			phrase.Count(len(accessKeys), "key"), shell.Command("service-account remove", accessKeys))
	}
}

func reportEndedSessions(out *ui.Printer, removal client.DirectoryRemoval) {
	out.Note("Ended %s of the directory's users.", phrase.Count(removal.Revoked, "session"))
	for _, session := range removal.RemainingSessions {
		out.Warn("the session %s of %s goes on working until %s",
			session.AccessKey, session.ParentUser, session.Expiration.UTC().Format(time.RFC3339))
	}
	out.Warn("MinIO hides the sessions of people who have only their groups' policies, and any that has not been used " +
		"since it last started; those work until they expire, unless the policies are detached before the restart")
}
