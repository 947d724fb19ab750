"""From a command line and the SDK's variables to a finished run and its exit status."""

import logging
import os
import sys
from pathlib import Path

from holoscan.logger import LogLevel, set_log_level
from monai.deploy.core import RuntimeEnv, init_app_context

from octmonai.cli.options import Parser
from octmonai.deploy.applications import APPLICATIONS, Setting
from octmonai.deploy.matching import CONFIG, application_for, classified_image, load_models
from octmonai.errors import InputError, print_notes

_LEVELS = ["DEBUG", "INFO", "WARN", "ERROR", "CRITICAL"]


def launch(name: str, home: Path) -> None:
    kind = APPLICATIONS[name]
    parser = Parser(prog=home.name, description=kind.__doc__)
    parser.add_argument("-i", "--input", metavar="PATH", help="a file or a folder")
    parser.add_argument("-o", "--output", metavar="DIR", help="the folder to write")
    parser.add_argument("-m", "--model", metavar="DIR", help="default: the exported models")
    parser.add_argument(
        "-l",
        "--log-level",
        type=str.upper,
        choices=_LEVELS,
        default="ERROR",  # at WARN, Holoscan reports a missing GPU as a failure
        help="of the SDK's own messages; default: ERROR",
    )
    kind.add_options(parser)
    options = vars(parser.parse_args())

    level = options.pop("log_level")
    set_log_level(getattr(LogLevel, level))
    # What is not given comes from the variables that a container sets.
    beside = RuntimeEnv({"model": ("HOLOSCAN_MODEL_PATH", str(home.parent / "models"))})
    context = init_app_context([sys.argv[0], "--log-level", level], beside)
    context.update({key: options.pop(key) for key in ("input", "output", "model")})
    print_notes()
    logging.getLogger("octmonai").propagate = False  # the SDK would print them again

    models = load_models(Path(context.model_path))
    classified = classified_image(Path(os.environ.get("HOLOSCAN_CONFIG_PATH", home / CONFIG)))
    if application_for(models, classified) != name:
        raise InputError(f"{context.model_path} is not for {name}. Name this export's models.")
    setting = Setting(
        home, Path(context.input_path), Path(context.output_path), models, classified, options
    )
    application = kind(setting)
    application.run()
    total, done = len(application.jobs), sum(job.done for job in application.jobs)
    print(f"{done} of {total} done, in {setting.output}")
    if done + sum(job.failed for job in application.jobs) < total:
        raise KeyboardInterrupt  # the SDK takes Ctrl-C and SIGTERM, and returns as if all were well
    if done < total:
        raise SystemExit(1)
