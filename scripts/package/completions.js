// Shell completions, made from the program's own help so that the two cannot disagree.

/** @typedef {{ name: string, flags: string[], words: string[], takesFile: boolean }} Command */

const COMMON = ['config', 'set', 'help'];
const FILE_FLAGS = ['config', 'output'];
const MODES = ['observe', 'throttle', 'enforce'];

/** @type {(help: string) => Command[]} */
function commandsIn(help) {
  const commands = [...help.matchAll(/^ {2}([a-z]+)\b(.*)$/gm)].map(([, name = '', rest = '']) => ({
    name,
    flags: [...[...rest.matchAll(/\[--([\w-]+)/g)].map(([, flag = '']) => flag), ...COMMON],
    words: /\bMODE\b/.test(rest) ? MODES : [],
    takesFile: /^ \[?(FILE|TRACE)\b/.test(rest),
  }));
  if (commands.length === 0) throw new Error('"cotenant --help" lists no commands');
  return commands;
}

/** @type {(command: Command) => string} */
const choicesOf = ({ flags, words }) => [...words, ...flags.map((flag) => `--${flag}`)].join(' ');
/** @type {(commands: Command[], separator: string) => string} */
const namesOf = (commands, separator) => commands.map(({ name }) => name).join(separator);
const AFTER_FILE_FLAG = FILE_FLAGS.map((flag) => `--${flag}`).join('|');

/** @type {(commands: Command[]) => string} */
const bash = (commands) => `# Where nothing matches, bash completes file names.
_cotenant() {
  local word=\${COMP_WORDS[COMP_CWORD]} choices='${namesOf(commands, ' ')} --help --version' earlier
  COMPREPLY=()
  case \${COMP_WORDS[COMP_CWORD - 1]} in ${AFTER_FILE_FLAG}) return ;; esac
  for earlier in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case $earlier in
${commands.map((one) => `      ${one.name}) ${one.takesFile ? '[[ $word = -* ]] || return 0; ' : ''}choices='${choicesOf(one)}'; break ;;`).join('\n')}
    esac
  done
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _cotenant cotenant
`;

/** @type {(commands: Command[]) => string} */
const zsh = (commands) => `#compdef cotenant
case $words[CURRENT-1] in ${AFTER_FILE_FLAG}) _files; return ;; esac
local earlier
for earlier in $words[2,CURRENT-1]; do
  case $earlier in
${commands.map((one) => `    ${one.name}) ${one.takesFile ? '[[ $PREFIX = -* ]] || { _files; return }; ' : ''}compadd -- ${choicesOf(one)}; return ;;`).join('\n')}
  esac
done
compadd -- ${namesOf(commands, ' ')} --help --version
`;

/** @type {(commands: Command[]) => string} */
function fish(commands) {
  const rules = commands.flatMap(({ name, flags, words, takesFile }) =>
    [
      ...flags.map((flag) => `-l ${flag}${FILE_FLAGS.includes(flag) ? ' -r -F' : ''}`),
      ...words.map((word) => `-a ${word}`),
      ...(takesFile ? ['-F'] : []),
    ].map((rule) => `-n '__fish_seen_subcommand_from ${name}' ${rule}`),
  );
  const first = `-n __fish_use_subcommand -a '${namesOf(commands, ' ')}'`;
  return ['-f', first, ...rules].map((rule) => `complete -c cotenant ${rule}\n`).join('');
}

/**
 * By their paths from the root.
 * @param {string} help what `cotenant --help` prints
 */
export function completions(help) {
  const commands = commandsIn(help);
  return {
    'usr/share/bash-completion/completions/cotenant': bash(commands),
    'usr/share/zsh/site-functions/_cotenant': zsh(commands),
    'usr/share/fish/vendor_completions.d/cotenant.fish': fish(commands),
  };
}
