# @package model
# The project's own U-Net. Its sizes are +model.settings.network.widths and .depths.
