/* Manual pages and shell completion, from the tables that the tool itself goes by. */
#include "client/cli/output.h"
#include "client/cli/table.h"

/* Text for roff, within a line or as all of one. */
static void put_roff(const char *before, const char *text, const char *after)
{
	printf("%s\\&", before);
	for (; *text; text++)
		if (*text == '\\')
			fputs("\\e", stdout);
		else if (*text == '-')
			fputs("\\-", stdout);
		else
			putchar(*text);
	fputs(after, stdout);
}

static void put_heading(const char *name, int section, const char *summary)
{
	printf(".TH %s %d \"\" \"tenure %s\"\n.ad l\n.nh\n.SH NAME\n%s \\- %s\n", name, section,
	       TENURE_VERSION, name, summary);
}

static void put_flags(flag_set flags)
{
	for (int i = 0; i < FLAG_COUNT; i++) {
		const struct flag_row *row = &flag_rows[i];

		if (!(flags & FLAG_BIT(i)))
			continue;
		fputs(".TP\n", stdout);
		if (row->letter)
			printf("\\fB\\-%c\\fR, ", row->letter);
		put_roff("\\fB\\-\\-", row->name, "\\fR");
		put_roff(" \\fI", row->argument ? row->argument : "", "\\fR\n");
		put_roff("", row->description, "\n");
	}
}

static void print_commands_page(void)
{
	flag_set common = TAKES(VERSION);

	put_heading("tenure", 1, "use and operate a Tenure object store");
	puts(".SH SYNOPSIS\n.B tenure\n[\\-c CONF] COMMAND [OPTION]... [OPERAND]...\n.SH COMMANDS");
	for (const struct command *command = commands; command->words; command++) {
		put_roff(".TP\n\\fB", command->words, "\\fR");
		put_roff(" ", command->operands, "\n");
		put_roff("", command->summary, ".\n.RS\n");
		put_flags(command->flags);
		puts(".RE");
		common |= flags_of(command) & ~command->flags;
	}
	puts(".SH COMMON OPTIONS");
	put_flags(common);
	puts(".SH EXIT STATUS\n0 for success, 1 for failure and 2 for misuse.\n"
	     ".SH SEE ALSO\n.BR tenure.conf (5),\n.BR tenure\\-mon (8),\n.BR tenure\\-osd (8),\n"
	     "and the manual in /usr/share/doc/tenure.");
}

static void put_option(const char *kind, const char *name, const char *preset, const char *least,
		       const char *most, const char *description)
{
	put_roff(".TP\n\\fB", name, "\\fR");
	put_roff(" (", strcmp(kind, "choice") == 0 ? least : kind, "");
	if (*most) {
		put_roff(", ", least, " to ");
		put_roff("", most, "");
	}
	put_roff(*preset ? "; default " : "", preset, ")\n");
	put_roff("", description, "\n");
}

static void print_options_page(void)
{
	put_heading("tenure.conf", 5, "options of the Tenure daemons and clients");
	puts(".SH DESCRIPTION\nLines of OPTION = VALUE, under headings such as [global], [osd] or "
	     "[osd.3].\nSizes and times take units, as in 4M or 500ms.\n.SH OPTIONS");
#define X(kind, name, effect, ...) put_option(#kind, #name, __VA_ARGS__);
	OPTIONS(X)
#undef X
	puts(".SH SEE ALSO\n.BR tenure (1),\nand /usr/share/doc/tenure/doc/configuration.md.");
}

int show_manual(struct invocation *call)
{
	if (strcmp(call->operands[0], "commands") == 0)
		print_commands_page();
	else if (strcmp(call->operands[0], "options") == 0)
		print_options_page();
	else
		return fail_usage("the pages are commands and options, not '%s'",
				  call->operands[0]);
	return 0;
}

static void put_flag_names(flag_set flags, bool only_with_value)
{
	for (int i = 0; i < FLAG_COUNT; i++) {
		if (!(flags & FLAG_BIT(i)) || (only_with_value && !flag_rows[i].argument))
			continue;
		printf(" --%s", flag_rows[i].name);
		if (only_with_value && flag_rows[i].letter)
			printf(" -%c", flag_rows[i].letter);
	}
}

/* Bash splits --flag=value into three words. Where nothing is offered, it completes a file. */
static const char completion_logic[] =
	"	local i word command= given=0 offers= typed=${COMP_WORDS[COMP_CWORD]}\n"
	"	COMPREPLY=()\n"
	"	for ((i = 1; i < COMP_CWORD; i++)); do\n"
	"		word=${COMP_WORDS[i]}\n"
	"		if [[ $word == -- ]]; then return\n"
	"		elif [[ $word == = ]]; then ((++i))\n"
	"		elif [[ $valued == *\" $word \"* ]]; then\n"
	"			[[ ${COMP_WORDS[i + 1]} == = ]] || ((++i))\n"
	"		elif [[ $word == -* ]]; then :\n"
	"		elif [[ $command && ${flags[$command]-} ]]; then ((++given))\n"
	"		else command+=${command:+ }$word\n"
	"		fi\n"
	"	done\n"
	"	((i == COMP_CWORD)) || return 0\n"
	"	if [[ $command && ${flags[$command]-} ]]; then\n"
	"		local -a expected\n"
	"		read -ra expected <<<\"${operands[$command]//[][]/}\"\n"
	"		word=${expected[given]-}\n"
	"		[[ $word == *[[:upper:]]* ]] || offers=${word//|/ }\n"
	"		[[ $typed != -* ]] || offers=${flags[$command]}\n"
	"	elif [[ $typed == -* ]]; then\n"
	"		offers='--conf --help --version'\n"
	"	else\n"
	"		for word in \"${!flags[@]}\"; do\n"
	"			[[ $word == \"${command:+$command }\"* ]] || continue\n"
	"			word=${word#\"${command:+$command }\"}\n"
	"			[[ \"$offers \" == *\" ${word%% *} \"* ]] || offers+=\" ${word%% "
	"*}\"\n"
	"		done\n"
	"	fi\n"
	"	mapfile -t COMPREPLY < <(compgen -W \"$offers\" -- \"$typed\")\n"
	"}\n"
	"complete -o default -F _tenure tenure\n";

int show_completion(UNUSED struct invocation *call)
{
	puts("# Completion for bash, from `tenure completion`.\n_tenure() {\n\tlocal -A flags "
	     "operands");
	for (const struct command *command = commands; command->words; command++) {
		printf("\toperands['%s']='%s' flags['%s']='", command->words, command->operands,
		       command->words);
		put_flag_names(flags_of(command), false);
		puts("'");
	}
	fputs("\tlocal valued='", stdout);
	put_flag_names(~(flag_set)0, true);
	printf(" '\n%s", completion_logic);
	return 0;
}
