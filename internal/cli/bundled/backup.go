package bundled

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/server"
)

type backupOptions struct {
	file       string
	withoutKey bool
}

func serverBackupCommand(env *kit.Env) *cobra.Command {
	var options backupOptions
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save all that a bundled server stores, running or not",
		Long: `Save all that a bundled server stores, as at one moment. Choose the server as for any other command.

Only the server's sealing key opens the backup. With --local, a key that the data folder keeps is copied to FILE.key,
since it would be lost with that folder. Store the two apart.`,
		Example: `  rcadm --local server backup iam.backup
  rcadm --profile prod server backup "iam-$(date +%F).backup"`,
		Args: kit.Takes(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			options.file = args[0]
			return backUp(command.Context(), env, options)
		},
	}
	command.Flags().BoolVar(&options.withoutKey, "no-key", false,
		"write no FILE.key: the sealing key is kept safe elsewhere")
	return command
}

func backUp(ctx context.Context, env *kit.Env, options backupOptions) error {
	if options.file == "-" {
		return iam.Errorf(iam.InvalidInput, "a backup goes to a file, and not to stdout")
	}
	key, err := folderKey(env)
	if err != nil {
		return err
	}
	if options.withoutKey {
		key = nil
	}
	admin, err := env.Client(ctx)
	if err != nil {
		return err
	}
	saved, err := server.SaveBackup(ctx, server.BackupOptions{Fetch: admin.Backup, File: options.file, SealingKey: key})
	if err != nil {
		return err
	}
	return env.UI.Print(ctx, saved, func() {
		if saved.KeyFile == nil {
			env.UI.Done(true, "Saved %s. Restoring it takes the server's sealing key.", saved.File)
			return
		}
		env.UI.Done(true, "Saved %s, and the key that opens it as %s. Store the two apart.", saved.File, *saved.KeyFile)
	})
}

// folderKey returns the sealing key if nothing but the --local folder has it. It refuses a folder without a store,
// which --local would fill with an empty one: a mistyped path must not replace a good backup.
func folderKey(env *kit.Env) ([]byte, error) {
	source, err := env.Settings.Source()
	if err != nil || !source.Local {
		return nil, err
	}
	var config server.Config
	if err := configureStore(env, &config); err != nil || config.StoreURL != "" {
		return nil, err
	}
	key, err := server.FolderKey(config.DataDir)
	if config.SealingKey != nil {
		return nil, err
	}
	return key, err
}

func serverRestoreCommand(env *kit.Env) *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new data folder or an empty database from a backup",
		Long: `Fill a new data folder or an empty database from a backup, whichever kind of store it came from.
Nothing is overwritten.

The sealing key comes from --sealing-key-file or RCADM_SEALING_KEY, and the restored server must then be given it too.
Otherwise it comes from FILE.key, and a data folder keeps a copy.`,
		Example: `  rcadm server restore iam.backup --data-dir /var/lib/rcadm
  rcadm server restore iam.backup --store postgres://rcadm@db.example.com/rcadm --sealing-key-file sealing.key`,
		Args: kit.Takes(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := env.Settings.Bind(command.Flags()); err != nil {
				return err
			}
			return restore(command.Context(), env, args[0])
		},
	}
	declareStoreFlags(command.Flags())
	return command
}

func restore(ctx context.Context, env *kit.Env, path string) error {
	var config server.Config
	if err := configureStore(env, &config); err != nil {
		return err
	}
	restored, err := server.RestoreFile(ctx, config, path)
	if err != nil {
		return err
	}
	result := struct {
		server.Restored
		Changed bool `json:"changed"`
	}{restored, true}
	return env.UI.Print(ctx, result, func() {
		env.UI.Done(true, "Restored %s and %s, with their groups, policies, sessions and settings.",
			phrase.Count(restored.Users, "user"), phrase.Count(restored.ServiceAccounts, "service account"))
	})
}
