-- Written by `streamcorrect export --obs`. Add it in Tools > Scripts, and keep its .map.png beside it.
local obs = obslua

local ID, NAME, MAP = $id, $name, $map
local SOURCE, OUTPUT, NODES = $source, $output, $nodes
local STRENGTH, ASPECT_TOLERANCE = $strength, $tolerance
local SHADER = $shader

local folder = script_path()
local filter = { id = ID, type = obs.OBS_SOURCE_TYPE_FILTER, output_flags = obs.OBS_SOURCE_VIDEO }

local function set_pair(data, name, x, y)
  obs.vec2_set(data.pair, x, y)
  obs.gs_effect_set_vec2(obs.gs_effect_get_param_by_name(data.effect, name), data.pair)
end

function filter.get_name()
  return NAME
end

function filter.create(settings, source)
  local data = { source = source, pair = obs.vec2(), width = 0, height = 0 }
  obs.obs_enter_graphics()
  data.map = obs.gs_texture_create_from_file(folder .. MAP)
  data.effect = obs.gs_effect_create(SHADER, nil, nil)
  obs.obs_leave_graphics()
  if data.map == nil or data.effect == nil then
    obs.script_log(obs.LOG_WARNING, "Cannot load " .. MAP .. " or the shader, so the picture is left as it is")
  end
  filter.update(data, settings)
  return data
end

function filter.destroy(data)
  obs.obs_enter_graphics()
  obs.gs_texture_destroy(data.map)
  obs.gs_effect_destroy(data.effect)
  obs.obs_leave_graphics()
end

function filter.get_defaults(settings)
  obs.obs_data_set_default_double(settings, "strength", STRENGTH)
end

function filter.get_properties()
  local properties = obs.obs_properties_create()
  obs.obs_properties_add_float_slider(properties, "strength", "Strength", 0, 1, 0.01)
  return properties
end

function filter.update(data, settings)
  data.strength = obs.obs_data_get_double(settings, "strength")
end

function filter.video_tick(data)
  local target = obs.obs_filter_get_target(data.source)
  local width = target and obs.obs_source_get_base_width(target) or 0
  local height = target and obs.obs_source_get_base_height(target) or 0
  local fits = height > 0 and math.abs(width * SOURCE[2] / (height * SOURCE[1]) - 1) <= ASPECT_TOLERANCE
  if height > 0 and not fits and (width ~= data.source_width or height ~= data.source_height) then
    local message = "The lens is for %dx%d and would stretch this %dx%d source, so the picture is left as it is"
    obs.script_log(obs.LOG_WARNING, message:format(SOURCE[1], SOURCE[2], width, height))
  end
  data.active = fits and data.map ~= nil and data.effect ~= nil
  data.source_width, data.source_height = width, height
  data.width = data.active and math.floor(width * OUTPUT[1] / SOURCE[1] + 0.5) or width
  data.height = data.active and math.floor(height * OUTPUT[2] / SOURCE[2] + 0.5) or height
end

function filter.get_width(data)
  return data.width
end

function filter.get_height(data)
  return data.height
end

function filter.video_render(data)
  if not data.active then
    obs.obs_source_skip_video_filter(data.source)
  elseif obs.obs_source_process_filter_begin(data.source, obs.GS_RGBA, obs.OBS_NO_DIRECT_RENDERING) then
    obs.gs_effect_set_texture(obs.gs_effect_get_param_by_name(data.effect, "warp_map"), data.map)
    obs.gs_effect_set_float(obs.gs_effect_get_param_by_name(data.effect, "strength"), data.strength)
    set_pair(data, "nodes", NODES[1], NODES[2])
    set_pair(data, "source_size", data.source_width, data.source_height)
    set_pair(data, "output_size", data.width, data.height)
    obs.obs_source_process_filter_end(data.source, data.effect, data.width, data.height)
  end
end

function script_description()
  return "Adds a filter that corrects a wide-angle lens. Find it under a source's Filters, among the effects."
end

obs.obs_register_source(filter)
